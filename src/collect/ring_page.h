/*
 * A page (sub-buffer) of the kernel's tracing ring buffer, as trace_pipe_raw gives it and trace.dat stores it: a time,
 * a count of bytes, then entries that each say how much later they are. Little-endian, and untrusted.
 *
 *     struct ring_page page = ring_page_open(bytes, sizeof(long));
 *     for (struct text record; ring_page_next(&page, &record);)
 *         ... the record was made at page.time ...
 */
#pragma once

#include "base/cursor.h"

/* An entry begins with 32 bits: its type, and above that the time since the entry before it. */
enum {
    RING_TYPE_BITS = 5,
    RING_DELTA_BITS = 27,
    RING_STAMP_BITS = 59, /* of the two types that hold a time and nothing else */

    RING_TYPE_LONG = 0,       /* a record whose length follows */
    RING_TYPE_MAX_SHORT = 28, /* up to here, the type is the record's length in words of 4 bytes */
    RING_TYPE_PADDING = 29,
    RING_TYPE_TIME_EXTEND = 30,
    RING_TYPE_TIME_STAMP = 31,
};

/* Flags in a page's count of bytes. */
#define RING_MISSED_EVENTS (UINT32_C(1) << 31)
#define RING_MISSED_STORED (UINT32_C(1) << 30) /* their number follows the entries */

struct ring_page {
    uint64_t time;        /* in the tracing clock's unit: of the page's start, then of the record last given */
    bool follows_loss;    /* events of this CPU were overwritten just before this page */
    uint64_t lost_events; /* how many; 0 if the page had no room to say */
    bool is_damaged;      /* it is cut short, or an entry makes no sense. Final once there are no more records. */
    struct cursor entries;
};

/* `bytes` are one page of any size, or a first part of it, and must outlive the result. A long has 4 or 8 bytes. */
struct ring_page ring_page_open(struct text bytes, size_t kernel_long_bytes);

/* The next record, with the padding that rounds it to 4 bytes. False at the end, and at damage. */
bool ring_page_next(struct ring_page *page, struct text *record_ret);
