#include "profile/trace_decoder.h"

#include "base/hash.h"
#include "profile/decoder_values.h"
#include "profile/layout.h"

struct error *trace_decode_info(struct decoder *decoder, const uint64_t *values)
{
    struct trace *trace = decoder->profile->trace;
    uint32_t cpu_count = (uint32_t)at_most(decoder, values[TRACE_CPU_COUNT], UINT16_MAX + 1);
    trace->cpu_count = MAX(trace->cpu_count, cpu_count);
    trace->origin_ns = values[TRACE_ORIGIN];
    trace->clock = to_string(decoder, values[TRACE_CLOCK]);
    trace->scheduler = to_string(decoder, values[TRACE_SCHEDULER]);
    trace->unknown_events = values[TRACE_UNKNOWN_EVENTS];
    trace->is_partial = values[TRACE_FLAGS] & TRACE_FLAG_PARTIAL;
    return NULL;
}

/* Types come again after a restart. */
struct error *trace_decode_type(struct decoder *decoder, const uint64_t *values)
{
    struct trace *trace = decoder->profile->trace;
    struct text system = take_bytes(decoder, values[EVENT_TYPE_SYSTEM_LENGTH], FILE_MAX_STRING_BYTES);
    struct text description = take_bytes(decoder, values[EVENT_TYPE_DESCRIPTION_LENGTH], TRACE_MAX_DESCRIPTION_BYTES);
    if (decoder->bad_value)
        return NULL;
    uint64_t hash =
        hash_pair(hash_bytes(system.bytes, system.length), hash_bytes(description.bytes, description.length));
    struct index_probe probe = index_probe(&decoder->known_event_types, hash);
    for (uint32_t row; index_next(&decoder->known_event_types, &probe, &row);) {
        const struct trace_type *known = &trace->types.items[row];
        if (text_equal(system, text_of(known->system)) && text_equal(description, text_of(known->description)))
            return remember(&decoder->event_types, row);
    }
    uint16_t row;
    TRY(trace_add_type(trace, system, description, &row));
    TRY_ALLOC(index_add(&decoder->known_event_types, hash, row));
    return remember(&decoder->event_types, row);
}

struct error *trace_decode_event(struct decoder *decoder, const uint64_t *values)
{
    uint16_t type = (uint16_t)look_up(decoder, &decoder->event_types, values[EVENT_TYPE]);
    uint16_t cpu = (uint16_t)at_most(decoder, values[EVENT_CPU], UINT16_MAX);
    uint64_t time_ns = at_most(decoder, values[EVENT_TIME], INT64_MAX);
    struct text record = take_bytes(decoder, values[EVENT_SIZE], UINT16_MAX);
    return decoder->bad_value ? NULL : trace_add_event(decoder->profile->trace, type, cpu, time_ns, record);
}

struct error *trace_decode_gap(struct decoder *decoder, const uint64_t *values)
{
    uint64_t from_ns = values[GAP_TIME];
    struct trace_gap gap = {
        .range = {from_ns, from_ns + at_most(decoder, values[GAP_LENGTH], UINT64_MAX - from_ns)},
        .lost_events = values[GAP_LOST_EVENTS],
        .cpu = (uint32_t)at_most(decoder, values[GAP_CPU], UINT16_MAX),
    };
    TRY_ALLOC(VECTOR_PUSH(&decoder->profile->trace->gaps, gap));
    return NULL;
}

struct error *trace_decode_task(struct decoder *decoder, const uint64_t *values)
{
    struct trace_task task = {
        .tid = to_u32(decoder, values[TASK_TID]),
        .pid = to_u32(decoder, values[TASK_PID]),
        .name = to_string(decoder, values[TASK_NAME]),
    };
    return trace_update_task(decoder->profile->trace, task);
}

struct error *trace_decode_symbol(struct decoder *decoder, const uint64_t *values)
{
    struct trace_symbol symbol = {values[KERNEL_SYMBOL_ADDRESS], to_string(decoder, values[KERNEL_SYMBOL_NAME])};
    TRY_ALLOC(VECTOR_PUSH(&decoder->profile->trace->symbols, symbol));
    return NULL;
}

/* Of the last flush, some CPUs' events may be there and not others'. */
static struct error *mark_cut(struct trace *trace, uint64_t whole_until_ns, uint64_t end_ns)
{
    AUTO_FREE uint64_t *seen_until_ns = calloc(trace->cpu_count + 1, sizeof(*seen_until_ns));
    TRY_ALLOC(seen_until_ns);
    VECTOR_EACH(event, &trace->events) {
        seen_until_ns[event->cpu] = MAX(seen_until_ns[event->cpu], event->time_ns + 1);
        end_ns = MAX(end_ns, event->time_ns + 1);
    }
    for (uint32_t cpu = 0; cpu < trace->cpu_count; cpu++) {
        struct trace_gap gap = {.range = {MAX(whole_until_ns, seen_until_ns[cpu]), end_ns}, .cpu = cpu};
        if (gap.range.from_ns < end_ns)
            TRY_ALLOC(VECTOR_PUSH(&trace->gaps, gap));
    }
    return NULL;
}

struct error *trace_decode_finish(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    if (!decoder->ended)
        TRY(mark_cut(profile->trace, decoder->whole_until_ns, profile->info.duration_ns));
    return trace_finish(profile);
}
