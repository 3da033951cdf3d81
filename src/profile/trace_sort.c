/*
 * Events come as runs that are in order: one for each CPU, or for each time that a CPU's buffer was emptied.
 * Neighbouring runs are merged until one is left, and only the parts of them that overlap in time are moved.
 */
#include "base/search.h"
#include "profile/trace_private.h"

typedef VECTOR(struct trace_event) event_vector;

static size_t count_up_to(const struct trace_event *from, const struct trace_event *until, uint64_t time_ns)
{
    return search_count_up_to(from, (size_t)(until - from), sizeof(*from), offsetof(struct trace_event, time_ns),
                              time_ns);
}

static struct error *merge(struct trace_event *into, struct trace_event *right, const struct trace_event *end,
                           event_vector *scratch)
{
    into += count_up_to(into, right, right->time_ns);
    size_t count = (size_t)(right - into);
    if (!count)
        return NULL;
    TRY_ALLOC(VECTOR_RESERVE(scratch, count));
    const struct trace_event *left = memcpy(scratch->items, into, count * sizeof(*into)), *left_end = left + count;
    while (left < left_end && right < end) {
        bool is_right = right->time_ns < left->time_ns;
        *into++ = *(is_right ? right : left);
        right += is_right;
        left += !is_right;
    }
    memcpy(into, left, (size_t)(left_end - left) * sizeof(*into));
    return NULL;
}

struct error *trace_sort_events(struct trace *trace)
{
    struct trace_event *events = trace->events.items;
    CLEANUP(vector_deinit) VECTOR(size_t) ends = {0};
    for (size_t i = 1; i <= trace->events.count; i++) {
        if (i == trace->events.count || events[i].time_ns < events[i - 1].time_ns)
            TRY_ALLOC(VECTOR_PUSH(&ends, i));
    }
    CLEANUP(vector_deinit) event_vector scratch = {0};
    while (ends.count > 1) {
        size_t count = 0, start = 0;
        for (size_t i = 0; i < ends.count; i += 2) {
            size_t end = ends.items[MIN(i + 1, ends.count - 1)];
            if (ends.items[i] < end)
                TRY(merge(events + start, events + ends.items[i], events + end, &scratch));
            start = ends.items[count++] = end;
        }
        ends.count = count;
    }
    return NULL;
}
