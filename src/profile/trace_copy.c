/* A trace, or a part of its time, as that of another profile. */
#include "profile/trace.h"

static struct error *copy_string(struct profile *into, const struct profile *from, uint32_t *string)
{
    return profile_intern_string(into, from->strings.items[*string], string);
}

static struct error *copy_tables(struct profile *into, const struct profile *from)
{
    VECTOR_EACH(type, &from->trace->types)
        TRY(trace_add_type(into->trace, text_of(type->system), text_of(type->description), &(uint16_t){0}));
    VECTOR_EACH(task, &from->trace->tasks)
        TRY(trace_name_task(into, task->tid, task->pid, from->strings.items[task->name]));
    VECTOR_EACH(symbol, &from->trace->symbols) {
        struct trace_symbol copy = *symbol;
        TRY(copy_string(into, from, &copy.name));
        TRY_ALLOC(VECTOR_PUSH(&into->trace->symbols, copy));
    }
    return NULL;
}

static struct error *copy_gaps(struct trace *into, const struct profile *from, struct time_range range)
{
    VECTOR_EACH(gap, &from->trace->gaps) {
        if (trace_gap_overlaps(gap, range))
            TRY_ALLOC(VECTOR_PUSH(&into->gaps, *gap));
    }
    uint64_t end_ns = from->info.duration_ns;
    const struct time_range outside[] = {{0, MIN(range.from_ns, end_ns)}, {range.until_ns, end_ns}};
    for (const struct time_range *part = outside; part < outside + ARRAY_SIZE(outside); part++) {
        for (uint32_t cpu = 0; part->from_ns < part->until_ns && cpu < into->cpu_count; cpu++)
            TRY_ALLOC(VECTOR_PUSH(&into->gaps, (struct trace_gap){.range = *part, .cpu = cpu}));
    }
    return NULL;
}

struct error *trace_copy(struct profile *into, const struct profile *from, struct time_range range)
{
    TRY(trace_begin(into));
    const struct trace *whole = from->trace;
    struct trace *trace = into->trace;
    trace->cpu_count = whole->cpu_count;
    trace->origin_ns = whole->origin_ns;
    trace->clock = whole->clock;
    trace->scheduler = whole->scheduler;
    trace->unknown_events = whole->unknown_events;
    trace->is_partial = whole->is_partial;
    TRY(copy_string(into, from, &trace->clock));
    TRY(copy_string(into, from, &trace->scheduler));
    TRY(copy_tables(into, from));
    TRY(copy_gaps(trace, from, range));
    size_t end = trace_count_before(whole, range.until_ns);
    for (size_t row = trace_count_before(whole, range.from_ns); row < end; row++) {
        const struct trace_event *event = &whole->events.items[row];
        TRY(trace_add_event(trace, event->type, event->cpu, event->time_ns, trace_record(whole, event)));
    }
    return trace_finish(into);
}
