/*
 * Data for the page, which web/page/pack.js maps to typed arrays without reading them. A pack is its columns, each at a
 * multiple of 8 bytes; then JSON, {"columns": {NAME: [TYPE, OFFSET, COUNT]}, "about": {...}}; then the length of that
 * in 4 bytes. It is little-endian, and has no version: a page only ever meets the pack that was made with it.
 */
#pragma once

#include "base/error.h"
#include "render/json.h"

/* Must not move once it has been begun. */
struct pack {
    struct buffer bytes;
    struct json about; /* an open object, for whatever is small */
    struct json columns;
    struct buffer about_text, columns_text;
};

enum field_type {
    FIELD_U8,
    FIELD_U16,
    FIELD_U32,
    FIELD_U64,
    FIELD_DOUBLE,
};

/* One field of each item of an array. */
struct pack_field {
    const void *items;
    size_t count, item_bytes, offset;
    enum field_type type;
};

#define FIELD_TYPE(value)          \
    _Generic(value, bool           \
             : FIELD_U8, uint8_t   \
             : FIELD_U8, uint16_t  \
             : FIELD_U16, uint32_t \
             : FIELD_U32, uint64_t \
             : FIELD_U64, double   \
             : FIELD_DOUBLE)

/* A column from a field of each item of a VECTOR. */
#define PACK_FIELD(pack, name, vector, field)                                                   \
    pack_column(pack, name,                                                                     \
                (struct pack_field){(vector)->items, (vector)->count, sizeof(*(vector)->items), \
                                    offsetof(__typeof__(*(vector)->items), field),              \
                                    FIELD_TYPE((vector)->items->field)})

void pack_begin(struct pack *pack);
void pack_deinit(struct pack *pack);

/* Stores the values in the narrowest type that holds them all: 8, 16 or 32 bits without a sign, or else doubles. */
void pack_column(struct pack *pack, const char *name, struct pack_field field);

/* Stores bytes as they are, such as lines of text. */
void pack_bytes(struct pack *pack, const char *name, const struct buffer *bytes);

/* Leaves the whole pack in `bytes`. Fails if memory ran out at any step. */
MUST_CHECK struct error *pack_finish(struct pack *pack);
