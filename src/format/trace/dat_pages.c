#include "format/trace/dat_pages.h"

#include "collect/ring_page.h"
#include "format/trace/lanes.h"

enum {
    WORD_BYTES = sizeof(uint32_t),
    MIN_PAGE_BYTES = 4 * KIB,
    MAX_HEADER_BYTES = 2 * sizeof(uint64_t),
    MAX_ENTRY_OVERHEAD_BYTES = 5 * WORD_BYTES, /* a time extension, a header, a length and padding */
};

size_t dat_page_bytes(const struct trace *trace)
{
    size_t largest = 0, page_bytes = MIN_PAGE_BYTES;
    VECTOR_EACH(event, &trace->events)
        largest = MAX(largest, event->size);
    while (page_bytes < MAX_HEADER_BYTES + MAX_ENTRY_OVERHEAD_BYTES + largest + sizeof(uint64_t))
        page_bytes *= 2;
    return page_bytes;
}

static char *put(char *at, uint64_t value, size_t size)
{
    memcpy(at, &value, size);
    return at + size;
}

static char *put_entry(char *at, uint64_t delta_ns, uint16_t id, struct text record)
{
    if (delta_ns >> RING_DELTA_BITS) {
        at = put(at, delta_ns << RING_TYPE_BITS | RING_TYPE_TIME_EXTEND, 2 * WORD_BYTES);
        delta_ns = 0;
    }
    size_t words = (MAX(record.length, (size_t)TRACE_COMMON_BYTES) + WORD_BYTES - 1) / WORD_BYTES;
    at = put(at, delta_ns << RING_TYPE_BITS | (words > RING_TYPE_MAX_SHORT ? RING_TYPE_LONG : words), WORD_BYTES);
    if (words > RING_TYPE_MAX_SHORT)
        at = put(at, (words + 1) * WORD_BYTES, WORD_BYTES);
    if (record.length)
        memcpy(at, record.bytes, record.length);
    put(at, id, sizeof(id));
    return at + words * WORD_BYTES;
}

static const struct trace_event *next_event(const struct dat_pages *pages)
{
    return pages->event_count ? &pages->trace->events.items[*pages->events] : NULL;
}

/* A loss is marked on the page of the first event after it. */
static bool comes_gap(const struct dat_pages *pages)
{
    return pages->gap_count && (!pages->event_count || pages->gaps->range.until_ns <= next_event(pages)->time_ns);
}

bool dat_pages_next(struct dat_pages *pages, char *page)
{
    if (!pages->event_count && !pages->gap_count)
        return false;
    uint64_t flags = 0, lost_events = 0, time_ns = 0;
    for (; comes_gap(pages); pages->gaps++, pages->gap_count--) {
        lost_events = add_counts(lost_events, pages->gaps->lost_events);
        flags = RING_MISSED_EVENTS | (lost_events ? RING_MISSED_STORED : 0);
        time_ns = pages->gaps->range.from_ns;
    }
    if (pages->event_count)
        time_ns = next_event(pages)->time_ns;

    memset(page, 0, pages->page_bytes);
    char *commit = put(page, pages->trace->origin_ns + time_ns, sizeof(uint64_t));
    char *entries = commit + pages->long_bytes, *at = entries, *end = page + pages->page_bytes - pages->long_bytes;
    for (; pages->event_count && !comes_gap(pages); pages->events++, pages->event_count--) {
        const struct trace_event *event = next_event(pages);
        if (MAX(event->size, TRACE_COMMON_BYTES) + MAX_ENTRY_OVERHEAD_BYTES > end - at ||
            (event->time_ns - time_ns) >> RING_STAMP_BITS)
            break;
        at = put_entry(at, event->time_ns - time_ns, dat_type_id(event->type), trace_record(pages->trace, event));
        time_ns = event->time_ns;
    }
    put(commit, (uint64_t)(at - entries) | flags, pages->long_bytes);
    put(at, MIN(lost_events, UINT64_MAX >> (65 - 8 * pages->long_bytes)), pages->long_bytes); /* read as signed */
    return true;
}
