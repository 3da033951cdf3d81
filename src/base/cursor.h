/*
 * The one way to read bytes from outside. A read past the end gives zero and marks the cursor as failed for good, so
 * a parser checks `failed` once a record. Integers are little-endian.
 */
#pragma once

#include "base/text.h"

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_of(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    if (size)
        cursor->at += size;
    return bytes;
}

/* Copies the next `size` bytes, or zeroes. */
static inline void cursor_copy(struct cursor *cursor, void *into, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    else
        memset(into, 0, size);
}

/* A cursor over the next `size` bytes; it has failed if they are not all there. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    return cursor->failed ? (struct cursor){.failed = true} : cursor_of(bytes, size);
}

#define DEFINE_CURSOR_READ(name, type)              \
    static inline type name(struct cursor *cursor)  \
    {                                               \
        type value;                                 \
        cursor_copy(cursor, &value, sizeof(value)); \
        return value;                               \
    }

DEFINE_CURSOR_READ(cursor_u8, uint8_t)
DEFINE_CURSOR_READ(cursor_u16, uint16_t)
DEFINE_CURSOR_READ(cursor_u32, uint32_t)
DEFINE_CURSOR_READ(cursor_u64, uint64_t)

/* LEB128, of ten bytes at most. `bits_ret` is how many bits the encoding held. */
static inline uint64_t cursor_leb(struct cursor *cursor, unsigned *bits_ret)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at != cursor->end; shift += 7) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `at` is NULL only where `end` is too */
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) {
            *bits_ret = shift + 7;
            return value;
        }
    }
    cursor_fail(cursor);
    *bits_ret = 64;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    if (cursor->at != cursor->end && *cursor->at < 0x80)
        return *cursor->at++;
    unsigned bits;
    return cursor_leb(cursor, &bits);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    unsigned bits;
    uint64_t value = cursor_leb(cursor, &bits);
    if (bits < 64 && (value >> (bits - 1) & 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

/* A NUL-terminated string, without its NUL; empty on failure. */
static inline struct text cursor_string(struct cursor *cursor)
{
    const uint8_t *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return text_of("");
    }
    struct text text = {(const char *)cursor->at, (size_t)(nul - cursor->at)};
    cursor->at = nul + 1;
    return text;
}
