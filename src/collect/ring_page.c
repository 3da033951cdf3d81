#include "collect/ring_page.h"

#define WORD_BYTES sizeof(uint32_t)

static uint64_t read_long(struct cursor *cursor, size_t long_bytes)
{
    return long_bytes == sizeof(uint32_t) ? cursor_u32(cursor) : cursor_u64(cursor);
}

struct ring_page ring_page_open(struct text bytes, size_t kernel_long_bytes)
{
    struct cursor cursor = cursor_of(bytes.bytes, bytes.length);
    struct ring_page page = {.time = cursor_u64(&cursor)};

    /* The kernel adds the flags as an int, so their sign fills the upper half of a 64-bit field. */
    uint32_t commit = (uint32_t)read_long(&cursor, kernel_long_bytes);
    size_t used_bytes = commit & ~(RING_MISSED_EVENTS | RING_MISSED_STORED);
    page.is_damaged = cursor.failed || used_bytes > cursor_left(&cursor);
    page.entries = cursor_split(&cursor, MIN(used_bytes, cursor_left(&cursor)));
    page.follows_loss = commit & RING_MISSED_EVENTS;
    if (page.follows_loss && (commit & RING_MISSED_STORED))
        page.lost_events = read_long(&cursor, kernel_long_bytes);
    return page;
}

static uint64_t read_stamp(struct cursor *entries, uint32_t low_bits)
{
    return (uint64_t)cursor_u32(entries) << RING_DELTA_BITS | low_bits;
}

/* An absolute stamp lacks the clock's top bits, which are those of the time before it unless they have just turned. */
static uint64_t complete_stamp(uint64_t stamp, uint64_t before)
{
    uint64_t top = before >> RING_STAMP_BITS << RING_STAMP_BITS;
    bool has_turned = top && stamp + (UINT64_C(1) << (RING_STAMP_BITS - 1)) < before - top;
    return top + stamp + ((uint64_t)has_turned << RING_STAMP_BITS);
}

/* What follows a word that holds a length, which counts that word too. */
static struct cursor read_counted(struct cursor *entries)
{
    uint64_t size = cursor_u32(entries);
    if (size < WORD_BYTES)
        cursor_fail(entries);
    return cursor_split(entries, (size - 1) / WORD_BYTES * WORD_BYTES);
}

bool ring_page_next(struct ring_page *page, struct text *record_ret)
{
    struct cursor *entries = &page->entries;
    while (cursor_left(entries)) {
        uint32_t header = cursor_u32(entries);
        uint32_t type = header & ((1U << RING_TYPE_BITS) - 1), delta = header >> RING_TYPE_BITS;
        if (type == RING_TYPE_TIME_EXTEND) {
            page->time += read_stamp(entries, delta);
        } else if (type == RING_TYPE_TIME_STAMP) {
            page->time = complete_stamp(read_stamp(entries, delta), page->time);
        } else if (type == RING_TYPE_PADDING && !delta) {
            cursor_bytes(entries, cursor_left(entries));
        } else if (type == RING_TYPE_PADDING) {
            page->time += delta; /* a discarded event: the next one counts from it all the same */
            read_counted(entries);
        } else {
            struct cursor record =
                type == RING_TYPE_LONG ? read_counted(entries) : cursor_split(entries, type * WORD_BYTES);
            if (entries->failed)
                break;
            page->time += delta;
            *record_ret = (struct text){(const char *)record.at, cursor_left(&record)};
            return true;
        }
    }
    page->is_damaged |= entries->failed;
    return false;
}
