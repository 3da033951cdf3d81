/* Checks on the values of a row, for the parts of the decoder. */
#pragma once

#include "profile/decoder.h"

/* Like a cursor, these two give 0 for a bad value and remember it. The whole profile is then refused. */
static inline uint64_t at_most(struct decoder *decoder, uint64_t value, uint64_t limit)
{
    decoder->bad_value |= value > limit;
    return value > limit ? 0 : value;
}

static inline uint32_t look_up(struct decoder *decoder, const struct row_map *map, uint64_t row)
{
    decoder->bad_value |= row >= map->rows.count;
    return row < map->rows.count ? map->rows.items[row] : 0;
}

static inline uint32_t to_u32(struct decoder *decoder, uint64_t value)
{
    return (uint32_t)at_most(decoder, value, UINT32_MAX);
}

static inline uint32_t to_string(struct decoder *decoder, uint64_t value)
{
    return look_up(decoder, &decoder->strings, value);
}

static inline struct error *remember(struct row_map *map, uint32_t row)
{
    TRY_ALLOC(VECTOR_PUSH(&map->rows, row));
    return NULL;
}

/* The next bytes of the section's column of them. */
static inline struct text take_bytes(struct decoder *decoder, uint64_t length, size_t limit)
{
    size_t size = at_most(decoder, length, MIN(cursor_left(&decoder->bytes), limit));
    const uint8_t *bytes = cursor_bytes(&decoder->bytes, size);
    return bytes ? (struct text){(const char *)bytes, size} : text_of("");
}
