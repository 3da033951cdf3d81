#include "record/hit_scale.h"

#include <math.h>

/* Two events of one thread do not quite agree on how long it has run. */
static bool has_taken_turns(struct hit_times times)
{
    return times.missed_ns > times.running_ns / 100;
}

void hit_scale_update(struct hit_scale *scale, struct hit_times times)
{
    if (times.is_evicted) {
        scale->extra = 0;
        return;
    }
    if (times.running_ns <= scale->last.running_ns)
        return; /* what it missed meanwhile goes to its next samples */
    times.missed_ns = MAX(times.missed_ns, scale->last.missed_ns);
    struct hit_times lately = {times.running_ns - scale->last.running_ns, times.missed_ns - scale->last.missed_ns};
    scale->extra = has_taken_turns(lately) ? (double)lately.missed_ns / (double)lately.running_ns : 0;
    scale->is_scaled |= has_taken_turns(lately);
    scale->last = times;
}

double hit_scale_weigh(const struct hit_scale *scale, uint64_t period)
{
    return round((double)MAX(period, 1) * (1 + scale->extra));
}

void hit_times_warn(const struct event_list *list, const struct hit_times *times, size_t count,
                    struct warnings *warnings)
{
    CLEANUP(buffer_deinit) struct buffer scaled = {0};
    CLEANUP(buffer_deinit) struct buffer uncounted = {0};
    for (size_t i = 0; i < count; i++) {
        if (times[i].is_evicted)
            warnings_add(warnings, "%s was stopped for want of a free counter, so its total is too low; try without :D",
                         list->events.items[i].parsed.name);
        if (times[i].is_evicted || !has_taken_turns(times[i]))
            continue;
        double running = (double)times[i].running_ns, share = running / (running + (double)times[i].missed_ns);
        struct buffer *names = times[i].running_ns ? &scaled : &uncounted;
        buffer_printf(names, "%s%s", names->length ? ", " : "", list->events.items[i].parsed.name);
        if (times[i].running_ns)
            buffer_printf(names, " %.0f%%", MAX(floor(100 * share), 1));
    }
    if (uncounted.length)
        warnings_add(warnings, "not counted, for want of a free counter (try fewer events, or smaller groups): %s",
                     buffer_string(&uncounted));
    if (scaled.length)
        warnings_add(warnings, "scaled up from the share of the time that each had a counter: %s",
                     buffer_string(&scaled));
}
