/* The types that a chunk's metadata describes, and the reading of a value of any of them. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "format/jfr/encoding.h"
#include "format/jfr/names.h"

enum {
    JFR_MAX_NESTING = 16 /* of values within values; the JDK has 3 levels */
};

struct jfr_field {
    uint64_t type_id;
    const struct jfr_type *type; /* NULL if the metadata lacks it */
    enum jfr_field_name name;
    bool is_array, is_constant;
};

struct jfr_type {
    uint64_t id;
    enum jfr_kind kind;
    size_t first_field, field_count;
};

/* A zeroed table has no types. */
struct jfr_types {
    VECTOR(struct jfr_type) types;
    VECTOR(struct jfr_field) fields;
    struct map by_id;
    const struct jfr_type *by_kind[JFR_KIND_COUNT]; /* or NULL */
};

/*
 * The fields of an event or a constant, by name; 0 for those that its type lacks. A number is itself, a double is its
 * bits, and a constant is its key. A string, an array or a nested value is how far before the cursor's end it begins.
 */
struct jfr_record {
    uint64_t values[FIELD_COUNT];
    const struct jfr_type *type;
    struct cursor bytes; /* from its beginning, with that same end */
};

void jfr_types_deinit(struct jfr_types *types);

/* Fills an empty table from the fields of a metadata event. If they are malformed, the cursor fails. */
MUST_CHECK struct error *jfr_types_read(struct jfr_types *types, struct cursor *metadata);

static inline const struct jfr_type *jfr_type_with_id(const struct jfr_types *types, uint64_t id)
{
    return map_get(&types->by_id, id);
}

/* Reads a value, or skips it if `record_ret` is NULL. One that does not fail the cursor takes a byte or more. */
void jfr_get_value(const struct jfr_types *types, const struct jfr_type *type, struct cursor *cursor,
                   struct jfr_record *record_ret);

/* The field of this name, or NULL. */
const struct jfr_field *jfr_type_field(const struct jfr_types *types, const struct jfr_type *type,
                                       enum jfr_field_name name);

/* A cursor at a field that is a string, an array or a nested value. It is empty if there is no such field. */
struct cursor jfr_record_part(const struct jfr_record *record, enum jfr_field_name name);
