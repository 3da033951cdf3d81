/* What expressions evaluate to. Values never change, and what they point to is a pool's. Errors have no position. */
#pragma once

#include "base/buffer.h"
#include "service/config/pool.h"

#define VALUE_FIELD_LIMIT 256 /* of an object */

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_ARRAY,
    VALUE_OBJECT,
    VALUE_FUNCTION,
    VALUE_PROCESSES, /* stands, in an array of targets, for those that will be discovered */
    VALUE_RECEIVER,
};

struct value {
    enum value_kind kind;
    const char *key; /* as an item of an object */
    size_t count;    /* of items or routes */
    union {
        bool truth;
        int64_t integer;
        double real;
        const char *string;
        const struct value *items;
        const struct function *function;
        const struct target_source *processes;
        const struct receiver_route *routes;
    };
};

#define VALUE_EACH(item, list)                                                              \
    for (const struct value *item = (list)->items; /* NOLINT(bugprone-macro-parentheses) */ \
         (item) < (list)->items + (list)->count; (item)++)

static inline struct value value_of_string(const char *string)
{
    return (struct value){.kind = VALUE_STRING, .string = string};
}

static inline struct value value_of_bool(bool truth)
{
    return (struct value){.kind = VALUE_BOOL, .truth = truth};
}

static inline bool value_is_number(const struct value *value)
{
    return value->kind == VALUE_INTEGER || value->kind == VALUE_FLOAT;
}

static inline double value_real(const struct value *number)
{
    return number->kind == VALUE_FLOAT ? number->real : (double)number->integer;
}

MUST_CHECK struct error *value_of_buffer(struct pool *pool, const struct buffer *buffer, struct value *ret);

/* An array or object whose items the caller fills in. */
MUST_CHECK struct error *value_create_list(struct pool *pool, enum value_kind kind, size_t count, struct value *ret,
                                           struct value **items_ret);

/* Such as "an array". */
const char *value_kind_name(enum value_kind kind);

MUST_CHECK struct error *value_expect(const struct value *value, enum value_kind kind);

/* Numbers and strings convert to each other. */
MUST_CHECK struct error *value_to_string(struct pool *pool, const struct value *value, const char **ret);
MUST_CHECK struct error *value_to_number(const struct value *value, struct value *ret);

/* A string such as "1h30m", as Go writes durations. */
MUST_CHECK struct error *value_to_duration(const struct value *value, uint64_t *ns_ret);

/* NULL if the object has no such field. */
const struct value *value_find(const struct value *object, const char *key);

bool value_equal(const struct value *a, const struct value *b);
