#include "format/trace/dat_pages.h"

#include "collect/ring_page.h"
#include "format/trace/lanes.h"
#include "format/trace/scan.h"

enum {
    WORD_BYTES = sizeof(uint32_t),
    MIN_PAGE_BYTES = 4 * KIB,
    MAX_HEADER_BYTES = 2 * sizeof(uint64_t),
    MAX_ENTRY_OVERHEAD_BYTES = 5 * WORD_BYTES, /* a time extension, a header, a length and padding */
};

/* The smallest that holds any of the events. */
static size_t find_page_bytes(const struct trace *trace)
{
    size_t largest = 0, page_bytes = MIN_PAGE_BYTES;
    VECTOR_EACH(event, &trace->events)
        largest = MAX(largest, event->size);
    while (page_bytes < MAX_HEADER_BYTES + MAX_ENTRY_OVERHEAD_BYTES + largest + sizeof(uint64_t))
        page_bytes *= 2;
    return page_bytes;
}

/* Readers need the size of the traced kernel's long to print its fields. */
static size_t find_long_bytes(const struct trace *trace)
{
    VECTOR_EACH(type, &trace->types) {
        for (struct text rest = text_of(type->description); scan_past(&rest, "\tfield:");) {
            struct text declaration = scan_until(&rest, ';'), line = scan_until(&rest, '\n');
            bool is_long = text_starts_with(declaration, "long ") || text_starts_with(declaration, "unsigned long ") ||
                           memchr(declaration.bytes, '*', declaration.length);
            if (is_long && !text_starts_with(declaration, "__") && scan_past(&line, "size:4;"))
                return sizeof(uint32_t);
        }
    }
    return sizeof(uint64_t);
}

static int compare_gaps(const void *a, const void *b)
{
    const struct trace_gap *first = a, *second = b;
    int order = COMPARE(first->cpu, second->cpu);
    return order ? order : COMPARE(first->range.until_ns, second->range.until_ns);
}

struct error *dat_packer_init(struct dat_packer *packer, const struct trace *trace)
{
    *packer = (struct dat_packer){.page_bytes = find_page_bytes(trace), .long_bytes = find_long_bytes(trace)};
    TRY_ALLOC(packer->cpus = calloc(trace->cpu_count, sizeof(*packer->cpus)));
    TRY_ALLOC(packer->events = calloc(trace->events.count + 1, sizeof(*packer->events)));
    TRY_ALLOC(packer->gaps = calloc(trace->gaps.count + 1, sizeof(*packer->gaps)));
    for (size_t i = 0; i < trace->gaps.count; i++)
        packer->gaps[i] = trace->gaps.items[i];
    qsort(packer->gaps, trace->gaps.count, sizeof(*packer->gaps), compare_gaps);
    VECTOR_EACH(event, &trace->events)
        packer->cpus[event->cpu].event_count++;
    for (size_t cpu = 0, events = 0, gaps = 0; cpu < trace->cpu_count; cpu++) {
        struct dat_pages *pages = &packer->cpus[cpu];
        events += pages->event_count;
        *pages = (struct dat_pages){.trace = trace,
                                    .page_bytes = packer->page_bytes,
                                    .long_bytes = packer->long_bytes,
                                    .events = packer->events + events - pages->event_count,
                                    .gaps = packer->gaps + gaps};
        for (; gaps < trace->gaps.count && packer->gaps[gaps].cpu == cpu; gaps++)
            pages->gap_count++;
    }
    for (size_t i = 0; i < trace->events.count; i++) {
        struct dat_pages *pages = &packer->cpus[trace->events.items[i].cpu];
        packer->events[(size_t)(pages->events - packer->events) + pages->event_count++] = i;
    }
    return NULL;
}

void dat_packer_deinit(struct dat_packer *packer)
{
    free(packer->cpus);
    free(packer->events);
    free(packer->gaps);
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
