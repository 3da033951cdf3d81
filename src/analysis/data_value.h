/* What is known of a register: a base, a constant, and a multiple of a stride. Private to this folder. */
#pragma once

#include "analysis/data_fields.h"

enum value_kind {
    VALUE_NUMBER, /* or a pointer of which nothing is known */
    VALUE_OBJECT, /* from the start of a `type` */
    VALUE_FILE,   /* from the binary's base */
    VALUE_STACK,  /* from the canonical frame address, or with an `origin` from where the stack was aligned */
    VALUE_LOST,   /* a difference of pointers, or one with two types: nothing may be built on it */
};

/*
 * base + `offset` + `stride` * n. A number's base is `scale` times the unknown that `origin` stands for, by which
 * x * 8 - x is seen to be a multiple of 7, and copies of a pointer are found once one of them gets a type.
 */
struct data_value {
    enum value_kind kind : 8;
    bool descends; /* something unknown was subtracted */
    uint32_t origin;
    const struct data_type *type;
    int64_t scale, offset;
    uint64_t stride;
};

#define VALUE_UNKNOWN ((struct data_value){VALUE_NUMBER, .stride = 1})

static inline bool data_value_is_constant(struct data_value value)
{
    return value.kind == VALUE_NUMBER && !value.origin && !value.stride;
}

static inline struct data_reach data_value_reach(struct data_value object)
{
    return (struct data_reach){object.type, object.offset, object.stride, .descends = object.descends};
}

bool data_value_equal(struct data_value a, struct data_value b);

/* A number's origin becomes part of its stride. */
struct data_value data_value_fold(struct data_value value);

struct data_value data_value_add(struct data_value a, struct data_value b);
struct data_value data_value_scale(struct data_value value, int64_t factor);
struct data_value data_value_multiply(struct data_value a, struct data_value b);

/* What holds of either. Repeated joins come to rest. */
struct data_value data_value_join(struct data_value a, struct data_value b);
