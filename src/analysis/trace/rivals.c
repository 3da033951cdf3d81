#include "analysis/trace/rivals.h"

enum {
    MAX_STRETCHES = 4096,
    MAX_THREADS = 256,
};

const struct stretch *rivals_find_wakeup(const struct scheduling *scheduling, uint32_t tid, uint64_t time_ns)
{
    size_t count;
    const struct stretch *stretch = scheduling_find(scheduling, tid, (struct time_range){time_ns, time_ns + 1}, &count);
    return count && stretch->state == TASK_IS_WOKEN ? stretch : NULL;
}

static int compare_rivals(const void *first, const void *second)
{
    const struct rival *a = first, *b = second;
    return a->running_ns != b->running_ns ? COMPARE(b->running_ns, a->running_ns) : COMPARE(a->tid, b->tid);
}

struct rivals rivals_of(const struct trace *trace, const struct scheduling *scheduling, const struct stretch *woken)
{
    const struct trace_event *waking = &trace->events.items[woken->first_event];
    const struct trace_event *arrival = &trace->events.items[woken->last_event];
    const struct trace_field *previous = trace_type_field(&trace->types.items[arrival->type], "prev_pid");
    struct rivals rivals = {
        .waker_tid = waking->in_interrupt ? 0 : waking->tid,
        .cpu = woken->cpu,
        .last_tid = (uint32_t)trace_field_number(previous, trace_record(trace, arrival)),
    };
    struct rival all[MAX_THREADS];
    size_t count = 0, end = scheduling_count_running_before(scheduling, woken->cpu, woken->end_ns);
    for (size_t row = end; row-- > end - MIN(end, (size_t)MAX_STRETCHES) && count < MAX_THREADS;) {
        const struct stretch *stretch = &scheduling->stretches.items[scheduling->running.items[row]];
        if (stretch->cpu != woken->cpu || stretch->end_ns <= woken->start_ns)
            break;
        size_t i = 0;
        while (i < count && all[i].tid != stretch->tid)
            i++;
        if (i == count)
            all[count++] = (struct rival){stretch->tid};
        all[i].running_ns += MIN(stretch->end_ns, woken->end_ns) - MAX(stretch->start_ns, woken->start_ns);
    }
    rivals.unexplained_ns = woken->end_ns - woken->start_ns;
    for (size_t i = 0; i < count; i++)
        rivals.unexplained_ns -= all[i].running_ns;
    qsort(all, count, sizeof(*all), compare_rivals);
    rivals.count = MIN(count, (size_t)RIVALS_KEPT);
    memcpy(rivals.most, all, rivals.count * sizeof(*all));
    return rivals;
}
