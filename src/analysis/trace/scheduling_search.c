#include "analysis/trace/scheduling.h"

/* The first stretch of a later thread, or of this one that ends (or else starts) after the time. */
static size_t first_after(const struct scheduling *scheduling, uint32_t tid, uint64_t time_ns, bool by_end)
{
    size_t low = 0;
    for (size_t high = scheduling->stretches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct stretch *stretch = &scheduling->stretches.items[middle];
        if (stretch->tid != tid ? stretch->tid < tid : (by_end ? stretch->end_ns : stretch->start_ns) <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct stretch *scheduling_find(const struct scheduling *scheduling, uint32_t tid, struct time_range range,
                                      size_t *count_ret)
{
    size_t first = first_after(scheduling, tid, range.from_ns, true);
    size_t end = range.until_ns ? first_after(scheduling, tid, range.until_ns - 1, false) : first;
    *count_ret = end > first ? end - first : 0;
    return *count_ret ? &scheduling->stretches.items[first] : NULL;
}

size_t scheduling_count_running_before(const struct scheduling *scheduling, uint32_t cpu, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = scheduling->running.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct stretch *stretch = &scheduling->stretches.items[scheduling->running.items[middle]];
        if (stretch->cpu != cpu ? stretch->cpu < cpu : stretch->start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
