#include "analysis/trace/gap_sweep.h"

#include "base/radix.h"

struct error *gap_sweep_init(struct gap_sweep *sweep, const struct trace *trace)
{
    *sweep = (struct gap_sweep){0};
    TRY_ALLOC(sweep->cpu_until_ns = calloc(UINT16_MAX + 1, sizeof(*sweep->cpu_until_ns)));
    VECTOR_EACH(gap, &trace->gaps)
        TRY_ALLOC(VECTOR_PUSH(&sweep->gaps, *gap));
    TRY_ALLOC(VECTOR_RADIX_SORT(&sweep->gaps));
    return NULL;
}

void gap_sweep_deinit(struct gap_sweep *sweep)
{
    vector_deinit(&sweep->gaps);
    free(sweep->cpu_until_ns);
}

bool gap_sweep_meets(struct gap_sweep *sweep, uint32_t cpu, struct time_range range)
{
    for (; sweep->begun_count < sweep->gaps.count; sweep->begun_count++) {
        const struct trace_gap *gap = &sweep->gaps.items[sweep->begun_count];
        if (gap->range.from_ns >= range.until_ns)
            break;
        uint64_t until_ns = MAX(gap->range.until_ns, gap->range.from_ns + 1);
        sweep->until_ns = MAX(sweep->until_ns, until_ns);
        if (gap->cpu <= UINT16_MAX)
            sweep->cpu_until_ns[gap->cpu] = MAX(sweep->cpu_until_ns[gap->cpu], until_ns);
    }
    return (cpu <= UINT16_MAX ? sweep->cpu_until_ns[cpu] : sweep->until_ns) > range.from_ns;
}
