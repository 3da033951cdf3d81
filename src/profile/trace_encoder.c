#include "profile/trace_encoder.h"

void trace_encode_info(struct section_writer *section, const struct profile *profile, size_t row)
{
    (void)row;
    const struct trace *trace = profile->trace;
    struct section_row values = {{
        [TRACE_CPU_COUNT] = trace->cpu_count,
        [TRACE_ORIGIN] = trace->origin_ns,
        [TRACE_CLOCK] = trace->clock,
        [TRACE_SCHEDULER] = trace->scheduler,
        [TRACE_UNKNOWN_EVENTS] = trace->unknown_events,
        [TRACE_FLAGS] = trace->is_partial ? TRACE_FLAG_PARTIAL : 0,
    }};
    section_add_row(section, &values);
}

void trace_encode_type(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct trace_type *type = &profile->trace->types.items[row];
    struct text system = text_of(type->system), description = text_of(type->description);
    SECTION_ADD_ROW(
        section, [EVENT_TYPE_SYSTEM_LENGTH] = system.length, [EVENT_TYPE_DESCRIPTION_LENGTH] = description.length);
    section_add_bytes(section, EVENT_TYPE_BYTES, system);
    section_add_bytes(section, EVENT_TYPE_BYTES, description);
}

/* With their times in another column, records repeat in long runs, which the compressor is quick to find. */
void trace_encode_event(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct trace_event *event = &profile->trace->events.items[row];
    SECTION_ADD_ROW(section, [EVENT_TIME] = event->time_ns, [EVENT_CPU] = event->cpu, [EVENT_TYPE] = event->type,
                    [EVENT_SIZE] = event->size);
    section_add_bytes(section, EVENT_BYTES, trace_record(profile->trace, event));
}

void trace_encode_gap(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct trace_gap *gap = &profile->trace->gaps.items[row];
    struct section_row values = {{
        [GAP_TIME] = gap->range.from_ns,
        [GAP_LENGTH] = MAX(gap->range.until_ns, gap->range.from_ns) - gap->range.from_ns,
        [GAP_CPU] = gap->cpu,
        [GAP_LOST_EVENTS] = gap->lost_events,
    }};
    section_add_row(section, &values);
}

void trace_encode_task(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct trace_task *task = &profile->trace->tasks.items[row];
    SECTION_ADD_ROW(section, [TASK_TID] = task->tid, [TASK_PID] = task->pid, [TASK_NAME] = task->name);
}

void trace_encode_symbol(struct section_writer *section, const struct profile *profile, size_t row)
{
    const struct trace_symbol *symbol = &profile->trace->symbols.items[row];
    SECTION_ADD_ROW(section, [KERNEL_SYMBOL_ADDRESS] = symbol->address, [KERNEL_SYMBOL_NAME] = symbol->name);
}
