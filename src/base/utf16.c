#include "base/utf16.h"

#include "base/cursor.h"
#include "base/utf8.h"

#define BYTE_ORDER_MARK 0xfeff
#define SNIFFED_BYTES 512
#define PAIR_BYTES 4

struct converter {
    struct stream stream;
    bool big_endian;
};

static uint32_t read_unit(struct cursor *cursor, bool big_endian)
{
    uint16_t unit = cursor_u16(cursor);
    return big_endian ? __builtin_bswap16(unit) : unit;
}

static uint32_t read_character(struct cursor *cursor, bool big_endian)
{
    uint32_t high = read_unit(cursor, big_endian);
    if (high < 0xd800 || high > 0xdfff)
        return high;
    struct cursor ahead = *cursor;
    uint32_t low = read_unit(&ahead, big_endian);
    if (high >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return UNICODE_REPLACEMENT;
    *cursor = ahead;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static struct error *produce(struct stream *stream, char *room, size_t room_bytes, size_t *produced_ret)
{
    TRY(stream_fill(stream->upstream, PAIR_BYTES));
    struct text pending = stream_pending(stream->upstream);
    struct cursor cursor = cursor_of(pending.bytes, pending.length);

    /* While more may come, leave what could be the first half of a pair. */
    size_t needed_bytes = stream->upstream->ended ? sizeof(uint16_t) : PAIR_BYTES;
    size_t size = 0;
    while (cursor_left(&cursor) >= needed_bytes && room_bytes - size >= UTF8_MAX_BYTES)
        size += utf8_encode(read_character(&cursor, ((struct converter *)stream)->big_endian), room + size);
    if (stream->upstream->ended && cursor_left(&cursor) == 1)
        stream->damage = error_new("the UTF-16 text ends in the middle of a character");
    stream_consume(stream->upstream, pending.length - cursor_left(&cursor));
    *produced_ret = size;
    return NULL;
}

static const struct stream_type converter_type = {.size_bytes = sizeof(struct converter), .produce = produce};

static bool is_utf16(struct text start, bool big_endian)
{
    struct cursor cursor = cursor_of(start.bytes, MIN(start.length, SNIFFED_BYTES));
    size_t units = 0, ascii_units = 0;
    for (; cursor_left(&cursor) >= sizeof(uint16_t); units++) {
        uint32_t unit = read_unit(&cursor, big_endian);
        if (unit == BYTE_ORDER_MARK && units == 0)
            return true;
        /* Binary formats are full of small numbers. */
        if (unit < ' ' && unit != '\t' && unit != '\n' && unit != '\r')
            return false;
        ascii_units += unit < 0x80;
    }
    return ascii_units >= 2 && ascii_units > units / 4;
}

struct error *utf16_convert_if_needed(struct stream **top)
{
    TRY(stream_fill(*top, SNIFFED_BYTES));
    bool big_endian = is_utf16(stream_pending(*top), true);
    if (!big_endian && !is_utf16(stream_pending(*top), false))
        return NULL;
    struct converter *converter = (struct converter *)stream_push(top, &converter_type);
    TRY_ALLOC(converter);
    converter->big_endian = big_endian;
    return NULL;
}
