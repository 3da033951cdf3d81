#include "profile/trace.h"

#include "base/huge_pages.h"
#include "base/search.h"
#include "profile/trace_private.h"

enum {
    /* Of the common fields, which have had these places since Linux 2.6.30. */
    FLAGS_OFFSET = 2,
    TID_OFFSET = 4,
    FLAG_HARD_INTERRUPT = 0x08,
    FLAG_SOFT_INTERRUPT = 0x10,

    /* Only the symbols that records point into are kept, so the nearest one can be far from an address. */
    MAX_FUNCTION_BYTES = 64 * KIB,
};

struct error *trace_begin(struct profile *profile)
{
    if (profile->trace)
        return NULL;
    AUTO_FREE struct trace *trace = calloc(1, sizeof(*trace));
    TRY_ALLOC(trace && (trace->indexes = calloc(1, sizeof(*trace->indexes))));
    profile->trace = TAKE(trace);
    return NULL;
}

void trace_destroy(struct trace *trace)
{
    VECTOR_EACH(type, &trace->types)
        trace_type_deinit(type);
    vector_deinit(&trace->types);
    vector_deinit(&trace->events);
    buffer_deinit(&trace->records);
    vector_deinit(&trace->gaps);
    vector_deinit(&trace->tasks);
    vector_deinit(&trace->symbols);
    index_deinit(&trace->indexes->tasks);
    vector_deinit(&trace->indexes->last_rows);
    vector_deinit(&trace->indexes->blinds);
    free(trace->indexes);
    free(trace);
}

struct error *trace_add_type(struct trace *trace, struct text system, struct text description, uint16_t *ret)
{
    if (trace->types.count >= UINT16_MAX)
        return error_new("more than the limit of %d kinds of event", UINT16_MAX);
    TRY_ALLOC(VECTOR_RESERVE(&trace->types, 1));
    struct trace_type *type = &trace->types.items[trace->types.count];
    struct error *error = trace_type_init(type, system, description);
    if (error)
        trace_type_deinit(type);
    else
        *ret = (uint16_t)trace->types.count++;
    return error;
}

struct error *trace_add_event(struct trace *trace, uint16_t type, uint16_t cpu, uint64_t time_ns, struct text record)
{
    if (record.length > UINT16_MAX)
        return error_new("an event has more than the limit of %d bytes", UINT16_MAX);
    struct trace_event event = {
        .time_ns = MIN(time_ns, (uint64_t)INT64_MAX),
        .offset = trace->records.length,
        .size = (uint16_t)record.length,
        .type = type,
        .cpu = cpu,
    };
    if (record.length >= TRACE_COMMON_BYTES) {
        memcpy(&event.tid, record.bytes + TID_OFFSET, sizeof(event.tid));
        event.in_interrupt = record.bytes[FLAGS_OFFSET] & (FLAG_HARD_INTERRUPT | FLAG_SOFT_INTERRUPT);
    }
    size_t capacity = trace->records.capacity;
    buffer_append(&trace->records, record.bytes, record.length);
    if (trace->records.capacity != capacity)
        huge_pages_prefer(trace->records.bytes, trace->records.capacity);
    TRY_ALLOC(trace->events.count < trace->events.capacity || VECTOR_RESERVE_HUGE(&trace->events, 1));
    TRY_ALLOC(!trace->records.failed && VECTOR_PUSH(&trace->events, event));
    trace->cpu_count = MAX(trace->cpu_count, cpu + 1u);
    return NULL;
}

static int compare_gaps_by_time(const void *a, const void *b)
{
    const struct trace_gap *first = a, *second = b;
    int order = COMPARE(first->range.from_ns, second->range.from_ns);
    return order ? order : COMPARE(first->cpu, second->cpu);
}

static int compare_gaps_by_cpu(const void *a, const void *b)
{
    const struct trace_gap *first = a, *second = b;
    return first->cpu != second->cpu ? COMPARE(first->cpu, second->cpu) : compare_gaps_by_time(a, b);
}

static struct error *index_gaps(struct trace *trace)
{
    __auto_type blinds = &trace->indexes->blinds;
    blinds->count = 0;
    VECTOR_EACH(gap, &trace->gaps) {
        /* Events can be lost between two that have one time. */
        struct time_range range = {gap->range.from_ns, MAX(gap->range.until_ns, gap->range.from_ns + 1)};
        TRY_ALLOC(VECTOR_PUSH(blinds, (struct trace_gap){.range = range, .cpu = gap->cpu}));
        TRY_ALLOC(VECTOR_PUSH(blinds, (struct trace_gap){.range = range, .cpu = TRACE_ANY_CPU}));
    }
    VECTOR_SORT(blinds, compare_gaps_by_cpu);
    size_t count = 0;
    VECTOR_EACH(blind, blinds) {
        struct trace_gap *last = count ? &blinds->items[count - 1] : NULL;
        if (last && last->cpu == blind->cpu && blind->range.from_ns <= last->range.until_ns)
            last->range.until_ns = MAX(last->range.until_ns, blind->range.until_ns);
        else
            blinds->items[count++] = *blind;
    }
    blinds->count = count;
    return NULL;
}

static int compare_symbols(const void *a, const void *b)
{
    const struct trace_symbol *first = a, *second = b;
    int order = COMPARE(first->address, second->address);
    return order ? order : COMPARE(second->name, first->name);
}

struct error *trace_finish(struct profile *profile)
{
    struct trace *trace = profile->trace;
    TRY(trace_sort_events(trace));
    VECTOR_SORT(&trace->gaps, compare_gaps_by_time);
    VECTOR_SORT(&trace->symbols, compare_symbols);
    VECTOR_EACH(gap, &trace->gaps)
        trace->cpu_count = MAX(trace->cpu_count, gap->cpu + 1);
    TRY(index_gaps(trace));
    TRY(trace_finish_tasks(profile));
    profile->info.has_times = true;
    if (trace->events.count)
        profile->info.duration_ns =
            MAX(profile->info.duration_ns, trace->events.items[trace->events.count - 1].time_ns + 1);
    return NULL;
}

size_t trace_count_before(const struct trace *trace, uint64_t time_ns)
{
    return time_ns ? VECTOR_COUNT_UP_TO(&trace->events, time_ns, time_ns - 1) : 0;
}

const struct trace_type *trace_find_type(const struct trace *trace, const char *name)
{
    VECTOR_EACH(type, &trace->types) {
        if (strcmp(type->name, name) == 0)
            return type;
    }
    return NULL;
}

const char *trace_symbol_name(const struct profile *profile, uint64_t address)
{
    const struct trace *trace = profile->trace;
    size_t count = VECTOR_COUNT_UP_TO(&trace->symbols, address, address);
    if (!count || address - trace->symbols.items[count - 1].address >= MAX_FUNCTION_BYTES)
        return "";
    return profile_string(profile, trace->symbols.items[count - 1].name);
}

bool trace_has_gap(const struct trace *trace, uint32_t cpu, struct time_range range)
{
    /* Finds the CPU's first that ends after the range begins. */
    const struct trace_gap *blinds = trace->indexes->blinds.items;
    size_t count = trace->indexes->blinds.count, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (blinds[middle].cpu < cpu || (blinds[middle].cpu == cpu && blinds[middle].range.until_ns <= range.from_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && blinds[low].cpu == cpu &&
           (blinds[low].range.from_ns < range.until_ns || blinds[low].range.from_ns <= range.from_ns);
}
