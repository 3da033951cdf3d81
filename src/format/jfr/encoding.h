/*
 * The bytes of a JFR file. It is a row of chunks, each a header and then events. An event is its size, its type and its
 * fields. One event, the metadata, describes the types; checkpoints hold pools of constants, which fields give by key.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    JFR_HEADER_BYTES = 68,
    JFR_MAJOR_VERSION = 2,
};

struct jfr_header {
    uint16_t major_version, minor_version;
    uint64_t chunk_bytes;
    uint64_t checkpoint_offset, metadata_offset; /* of the last of each, within the chunk */
    uint64_t start_unix_ns, duration_ns;
    uint64_t start_ticks, ticks_per_second;
    bool is_open; /* its recorder had not finished it, so its size and duration are out of date */
};

/* The first byte of a string. */
enum jfr_string_form {
    JFR_STRING_NULL,
    JFR_STRING_EMPTY,
    JFR_STRING_CONSTANT,
    JFR_STRING_UTF8,
    JFR_STRING_UTF16,
    JFR_STRING_LATIN1,
};

bool jfr_begins_chunk(struct text bytes);

/* Like LEB128, but a ninth byte has eight bits and is the last. */
static inline uint64_t jfr_get_number(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    return value | (uint64_t)cursor_u8(cursor) << 56;
}

/* A count of things that take a byte or more each. The cursor fails if they cannot all be there. */
uint64_t jfr_get_count(struct cursor *cursor);

/* Appends a string as UTF-8, or skips it if `text` is NULL. Of a JFR_STRING_CONSTANT it gives the key; otherwise 0. */
uint64_t jfr_get_string(struct cursor *cursor, struct buffer *text);

struct jfr_header jfr_get_header(struct cursor *cursor);

void jfr_put_number(struct buffer *buffer, uint64_t value);
void jfr_put_numbers(struct buffer *buffer, const uint64_t *values, size_t count);
void jfr_put_double(struct buffer *buffer, double value);
void jfr_put_string(struct buffer *buffer, struct text text);
void jfr_put_header(struct buffer *buffer, const struct jfr_header *header);

#define JFR_PUT(buffer, ...) \
    jfr_put_numbers(buffer, (const uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((const uint64_t[]){__VA_ARGS__})))

/* Makes an event of all that has been appended since the buffer's length was `start`, by putting its size before it. */
void jfr_end_event(struct buffer *buffer, size_t start);
