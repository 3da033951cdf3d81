/* A kind of kernel tracepoint, and the fields of its records, as its format description gives them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum {
    TRACE_COMMON_BYTES = 8, /* of the fields that all records begin with: type, flags, preemption count and tid */
    TRACE_MAX_DESCRIPTION_BYTES = 256 * KIB,
    TRACE_MAX_FIELDS = 1024,
};

enum trace_field_kind {
    TRACE_FIELD_NUMBER,
    TRACE_FIELD_POINTER,
    TRACE_FIELD_STRING, /* an array of char */
    TRACE_FIELD_ARRAY,
};

enum trace_field_place {
    TRACE_FIELD_INLINE,
    TRACE_FIELD_DATA_LOC, /* the field holds the offset and length of the value, from the start of the record */
    TRACE_FIELD_REL_LOC,  /* likewise, from the end of the field */
};

/* A name for a field's value, or for some of its bits. */
struct trace_constant {
    uint64_t value;
    struct text name; /* within the description */
};

struct trace_field {
    char *name;
    uint16_t offset, size; /* an inline array of size 0 takes the rest of the record */
    enum trace_field_kind kind;
    enum trace_field_place place;
    bool is_signed;
    uint8_t element_size; /* of an array; 1 where the description does not tell */
    uint64_t flag_mask;   /* the bits that its constants are for; 0 if they are for whole values */
    VECTOR(struct trace_constant) constants;
};

struct trace_type {
    char *system, *name;               /* the system is "" where a text does not tell it */
    uint16_t id;                       /* in the first two bytes of its records */
    char *description;                 /* the text of its "format" file */
    VECTOR(struct trace_field) fields; /* without those that all records have */
    bool points_to_code;               /* its records do, and so a trace keeps the symbols for them */
};

/* `type` must be deinitialised even on failure. */
MUST_CHECK struct error *trace_type_init(struct trace_type *type, struct text system, struct text description);
void trace_type_deinit(struct trace_type *type);

/* NULL if it has none of this name. */
const struct trace_field *trace_type_field(const struct trace_type *type, const char *name);

static inline bool trace_field_is_inside(const struct trace_field *field, struct text record)
{
    return field && (size_t)field->offset + field->size <= record.length;
}

/* These two give 0 and "" for a NULL field, and for one that lies outside the record. A signed number is extended. */
uint64_t trace_field_number(const struct trace_field *field, struct text record);
struct text trace_field_text(const struct trace_field *field, struct text record);

/* A pointer, or a number that looks like one: many are declared as unsigned long. */
bool trace_field_is_address(const struct trace_field *field, struct text record);

/* Of an array. False past its end. */
bool trace_field_element(const struct trace_field *field, struct text record, size_t index, uint64_t *ret);

/* Appends a field's value for people, with the symbolic name that the description has for it, if any. */
void trace_field_describe(struct buffer *buffer, const struct trace_type *type, const struct trace_field *field,
                          struct text record);
