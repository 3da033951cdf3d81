/* From an offset in a type to its field. */
#pragma once

#include "analysis/data_miss.h"
#include "object/dwarf_data.h"

#define SMALLEST_PAGE_BYTES 4096

/* The addresses `offset` + `stride` * n from the start of an object. `offset` is what an index of 0 gives. */
struct data_reach {
    const struct data_type *type;
    int64_t offset;
    uint64_t stride;
    const struct data_place *variable; /* if the object is one; otherwise it may be any element of an array */
    bool descends;                     /* an index is subtracted */
};

/* Whether `reach` is always the start of a `type`: the object itself, or a part of it. */
bool data_reach_starts(struct data_reach reach, const struct data_type *type);

/* Whether it always falls in one field. */
bool data_reach_is_definite(struct data_reach reach);

/* What the word at `reach` points to, if it is a pointer to something with a layout. Otherwise NULL. */
const struct data_type *data_reach_target(struct data_reach reach);

static inline bool data_type_is_byte(const struct data_type *type)
{
    return type->kind == DATA_SCALAR && type->size == 1;
}

/* The fields that one access covers. Elements of an array are all taken for the first. */
struct data_field {
    const struct data_type *root;   /* the outermost type that is known, or its element if it is an array */
    const struct data_type *type;   /* NULL for several fields */
    const struct data_member *bits; /* if it is one bit field */
    uint64_t offset, size;          /* in the root; an open array has the size of one element */
    bool is_raw;                    /* in an array of bytes, which may be the storage of anything */
};

/* 0 `bytes` is any access to the one byte. Appends the name, as in "items[].key" or "x..z", unless that is NULL. */
enum data_miss data_field_find(struct data_reach reach, uint64_t bytes, struct data_field *ret, struct buffer *name);

/* Whether so many bytes are only a part of a number or pointer. */
bool data_reach_splits_scalar(struct data_reach reach, uint64_t bytes);

/* Whether an access at `reach` can have had this address, given how its object is aligned. */
bool data_reach_allows(struct data_reach reach, uint64_t bytes, uint64_t address);
