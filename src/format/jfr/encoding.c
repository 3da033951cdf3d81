#include "format/jfr/encoding.h"

#include <endian.h>

#include "base/utf8.h"

#define MAGIC "FLR" /* with its NUL */

enum {
    MAX_NUMBER_BYTES = 9,
    FLAG_COMPRESSED_INTEGERS = 1,
    STATE_SHIFT = 24, /* the first byte of the flags counts flushes, and is 0 once the chunk is finished */
};

bool jfr_begins_chunk(struct text bytes)
{
    return bytes.length >= sizeof(MAGIC) && memcmp(bytes.bytes, MAGIC, sizeof(MAGIC)) == 0;
}

uint64_t jfr_get_count(struct cursor *cursor)
{
    uint64_t count = jfr_get_number(cursor);
    if (count > cursor_left(cursor))
        cursor_fail(cursor);
    return cursor->failed ? 0 : count;
}

static void append_character(struct buffer *text, uint32_t code_point)
{
    char bytes[UTF8_MAX_BYTES];
    if (text)
        buffer_append(text, bytes, utf8_encode(code_point, bytes));
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit >= first && unit < first + 0x400;
}

static uint32_t join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

static void get_utf16(struct cursor *cursor, struct buffer *text)
{
    for (uint64_t left = jfr_get_count(cursor); left > 0; left--) {
        uint32_t unit = (uint16_t)jfr_get_number(cursor);
        struct cursor ahead = *cursor;
        uint32_t next = left > 1 && is_surrogate(unit, 0xd800) ? (uint16_t)jfr_get_number(&ahead) : 0;
        if (is_surrogate(next, 0xdc00)) {
            unit = join_surrogates(unit, next);
            *cursor = ahead;
            left--;
        }
        append_character(text, is_surrogate(unit, 0xd800) || is_surrogate(unit, 0xdc00) ? UNICODE_REPLACEMENT : unit);
    }
}

/* The unit that three bytes spell, if it lies in the range of surrogates; otherwise something else. */
static uint32_t get_encoded_surrogate(struct cursor *cursor)
{
    uint8_t bytes[3];
    cursor_copy(cursor, bytes, sizeof(bytes));
    bool is_one = bytes[0] == 0xed && (bytes[1] & 0xc0) == 0x80 && (bytes[2] & 0xc0) == 0x80;
    return is_one ? 0xd000 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU) : 0;
}

/* The JVM's UTF-8 spells each half of a surrogate pair as a character of its own. */
static void get_utf8(struct cursor bytes, struct buffer *text)
{
    while (cursor_left(&bytes)) {
        struct cursor ahead = bytes;
        uint32_t high = get_encoded_surrogate(&ahead), low = high ? get_encoded_surrogate(&ahead) : 0;
        if (is_surrogate(high, 0xd800) && is_surrogate(low, 0xdc00)) {
            append_character(text, join_surrogates(high, low));
            bytes = ahead;
            continue;
        }
        const uint8_t *next = memchr(bytes.at + 1, 0xed, cursor_left(&bytes) - 1);
        size_t size = next ? (size_t)(next - bytes.at) : cursor_left(&bytes);
        buffer_append(text, cursor_bytes(&bytes, size), size);
    }
}

uint64_t jfr_get_string(struct cursor *cursor, struct buffer *text)
{
    uint8_t form = cursor_u8(cursor);
    if (form == JFR_STRING_CONSTANT)
        return jfr_get_number(cursor);
    if (form == JFR_STRING_UTF16) {
        get_utf16(cursor, text);
    } else if (form == JFR_STRING_UTF8 || form == JFR_STRING_LATIN1) {
        struct cursor bytes = cursor_split(cursor, jfr_get_number(cursor));
        if (text && form == JFR_STRING_UTF8)
            get_utf8(bytes, text);
        while (text && form == JFR_STRING_LATIN1 && cursor_left(&bytes))
            append_character(text, cursor_u8(&bytes));
    } else if (form != JFR_STRING_NULL && form != JFR_STRING_EMPTY) {
        cursor_fail(cursor);
    }
    return 0;
}

struct jfr_header jfr_get_header(struct cursor *cursor)
{
    struct jfr_header header;
    cursor_bytes(cursor, sizeof(MAGIC));
    header.major_version = be16toh(cursor_u16(cursor));
    header.minor_version = be16toh(cursor_u16(cursor));
    header.chunk_bytes = be64toh(cursor_u64(cursor));
    header.checkpoint_offset = be64toh(cursor_u64(cursor));
    header.metadata_offset = be64toh(cursor_u64(cursor));
    header.start_unix_ns = be64toh(cursor_u64(cursor));
    header.duration_ns = be64toh(cursor_u64(cursor));
    header.start_ticks = be64toh(cursor_u64(cursor));
    header.ticks_per_second = be64toh(cursor_u64(cursor));
    /* async-profiler has no state, and leaves the offsets at 0 until the end. */
    header.is_open = be32toh(cursor_u32(cursor)) >> STATE_SHIFT || !header.metadata_offset;
    return header;
}

static size_t encode_number(uint64_t value, uint8_t bytes[static MAX_NUMBER_BYTES])
{
    size_t size = 0;
    for (; value >= 0x80 && size < MAX_NUMBER_BYTES - 1; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

void jfr_put_number(struct buffer *buffer, uint64_t value)
{
    uint8_t bytes[MAX_NUMBER_BYTES];
    buffer_append(buffer, bytes, encode_number(value, bytes));
}

void jfr_put_numbers(struct buffer *buffer, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jfr_put_number(buffer, values[i]);
}

static void put_big_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    value = htobe64(value);
    buffer_append(buffer, (const char *)&value + sizeof(value) - size, size);
}

void jfr_put_double(struct buffer *buffer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    put_big_endian(buffer, bits, sizeof(bits));
}

void jfr_put_string(struct buffer *buffer, struct text text)
{
    JFR_PUT(buffer, JFR_STRING_UTF8, text.length);
    buffer_append(buffer, text.bytes, text.length);
}

void jfr_put_header(struct buffer *buffer, const struct jfr_header *header)
{
    buffer_append(buffer, MAGIC, sizeof(MAGIC));
    put_big_endian(buffer, header->major_version, sizeof(uint16_t));
    put_big_endian(buffer, header->minor_version, sizeof(uint16_t));
    const uint64_t words[] = {header->chunk_bytes,     header->checkpoint_offset, header->metadata_offset,
                              header->start_unix_ns,   header->duration_ns,       header->start_ticks,
                              header->ticks_per_second};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        put_big_endian(buffer, words[i], sizeof(uint64_t));
    put_big_endian(buffer, (uint32_t)header->is_open << STATE_SHIFT | FLAG_COMPRESSED_INTEGERS, sizeof(uint32_t));
}

void jfr_end_event(struct buffer *buffer, size_t start)
{
    /* The size counts its own bytes. */
    uint8_t size[MAX_NUMBER_BYTES];
    size_t body_bytes = buffer->length - start, size_bytes = 1;
    while (encode_number(body_bytes + size_bytes, size) > size_bytes)
        size_bytes++;
    if (!buffer_extend(buffer, size_bytes))
        return;
    memmove(buffer->bytes + start + size_bytes, buffer->bytes + start, body_bytes);
    memcpy(buffer->bytes + start, size, size_bytes);
}
