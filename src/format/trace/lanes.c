#include "format/trace/lanes.h"

#include <inttypes.h>

enum {
    /* See begins_abruptly(). */
    STEADY_MIN_EVENTS = 100,
    STEADY_SILENCE_RATIO = 4,
};

void lanes_deinit(struct lanes *lanes)
{
    vector_deinit(&lanes->all);
}

struct error *lanes_add(struct lanes *lanes, uint64_t cpu)
{
    if (cpu >= LANES_MAX_CPUS)
        return error_new("CPU %" PRIu64 " is past the limit of %d CPUs", cpu, LANES_MAX_CPUS);
    if (lanes->all.count >= LANES_MAX)
        return error_new("more than the limit of %d buffers of CPUs", LANES_MAX);
    TRY_ALLOC(VECTOR_PUSH(&lanes->all, (struct lane){.cpu = (uint16_t)cpu}));
    struct trace *trace = lanes->profile->trace;
    trace->cpu_count = MAX(trace->cpu_count, (uint32_t)cpu + 1);
    return NULL;
}

static struct error *close_gap(struct lane *lane, struct trace *trace, uint64_t until_ns)
{
    struct trace_gap gap = {
        .range = {MIN(lane->last_ns, until_ns), until_ns}, .lost_events = lane->lost_events, .cpu = lane->cpu};
    TRY_ALLOC(VECTOR_PUSH(&trace->gaps, gap));
    if (!lane->events)
        lane->start = LANE_START_QUIET; /* this gap covers it */
    lane->is_losing = false;
    lane->lost_events = 0;
    return NULL;
}

struct error *lane_add_event(struct lane *lane, struct trace *trace, uint16_t type, uint64_t time_ns,
                             struct text record)
{
    time_ns = MIN(time_ns, (uint64_t)INT64_MAX - 1);
    if (lane->is_losing)
        TRY(close_gap(lane, trace, time_ns));
    if (!lane->events++)
        lane->first_ns = time_ns;
    else if (time_ns > lane->last_ns)
        lane->longest_silence_ns = MAX(lane->longest_silence_ns, time_ns - lane->last_ns);
    lane->first_ns = MIN(lane->first_ns, time_ns);
    lane->last_ns = MAX(lane->last_ns, time_ns);
    return trace_add_event(trace, type, lane->cpu, time_ns, record);
}

void lane_lose(struct lane *lane, uint64_t count)
{
    lane->is_losing = true;
    lane->lost_events = add_counts(lane->lost_events, count);
}

/*
 * Where the file does not say, as after `trace-cmd record -m`: a CPU that is silent for long, and then never again
 * for nearly as long, has most likely had its beginning overwritten. One that is merely quiet has other silences.
 */
static bool begins_abruptly(const struct lane *lane, struct time_range span)
{
    uint64_t silence_ns = MAX(lane->longest_silence_ns, span.until_ns - lane->last_ns);
    return lane->events >= STEADY_MIN_EVENTS && (lane->first_ns - span.from_ns) / STEADY_SILENCE_RATIO > silence_ns;
}

static struct error *close_lane(struct lane *lane, struct trace *trace, struct time_range span)
{
    if (lane->is_losing)
        TRY(close_gap(lane, trace, span.until_ns));
    bool is_overwritten =
        lane->start == LANE_START_OVERWRITTEN || (lane->start == LANE_START_UNKNOWN && begins_abruptly(lane, span));
    struct trace_gap gap = {.range = {0, lane->first_ns}, .lost_events = lane->overwritten, .cpu = lane->cpu};
    if (is_overwritten && (lane->first_ns > span.from_ns || gap.lost_events))
        TRY_ALLOC(VECTOR_PUSH(&trace->gaps, gap));
    return NULL;
}

struct error *lanes_finish(struct lanes *lanes, struct input *input)
{
    struct trace *trace = lanes->profile->trace;
    if (!trace->events.count)
        return error_new("this trace holds no events%s", trace->unknown_events ? " that it describes" : "");
    struct time_range span = {UINT64_MAX, 0};
    VECTOR_EACH(lane, &lanes->all) {
        if (lane->events)
            span = (struct time_range){MIN(span.from_ns, lane->first_ns), MAX(span.until_ns, lane->last_ns + 1)};
    }
    VECTOR_EACH(lane, &lanes->all)
        TRY(close_lane(lane, trace, span));

    trace->origin_ns = span.from_ns;
    VECTOR_EACH(event, &trace->events)
        event->time_ns -= span.from_ns;
    VECTOR_EACH(gap, &trace->gaps) {
        gap->range.from_ns = MAX(gap->range.from_ns, span.from_ns) - span.from_ns;
        gap->range.until_ns -= span.from_ns;
    }
    TRY(trace_finish(lanes->profile));
    uint64_t *lost = &lanes->profile->info.counters[COUNTER_LOST_SAMPLES];
    *lost = add_counts(*lost, lanes->unplaced_losses);
    if (trace->unknown_events)
        input_warn(input, "left out %" PRIu64 " event%s that the file does not describe", trace->unknown_events,
                   trace->unknown_events == 1 ? "" : "s");
    return NULL;
}

struct error *lanes_refuse_clock(const char *clock)
{
    return error_new("its times are ticks of %s, whose length the file does not give; record with 'trace-cmd record "
                     "-C mono', or with --tsc2nsec",
                     clock);
}
