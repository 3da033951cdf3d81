#include "analysis/rates.h"

#include "base/clock.h"

#define CACHE_MISS_BIT ((uint64_t)PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

/* Without the PMU that a generic event names in its upper half on a hybrid machine. */
static uint64_t generic_config(const struct count *count)
{
    return count->attributes.config & PERF_HW_EVENT_MASK;
}

static bool is_event(const struct count *count, uint32_t type, uint64_t config)
{
    return count->attributes.type == type && generic_config(count) == config;
}

static bool cover_the_same(const struct count *a, const struct count *b)
{
    const struct perf_event_attr *x = &a->attributes, *y = &b->attributes;
    return a->core == b->core && a->is_machine_wide == b->is_machine_wide && a->value.runs == b->value.runs &&
           x->exclude_user == y->exclude_user && x->exclude_kernel == y->exclude_kernel &&
           x->exclude_host == y->exclude_host;
}

static void add(struct rates *rates, struct rate rate)
{
    if (rates->count < ARRAY_SIZE(rates->items))
        rates->items[rates->count++] = rate;
}

static void relate(struct rates *rates, const struct counts *counts, const struct count *count, enum rate_kind kind,
                   uint32_t type, uint64_t config)
{
    VECTOR_EACH(base, &counts->rows) {
        if (is_event(base, type, config) && cover_the_same(base, count) && base->value.mean > 0) {
            double factor = kind == RATE_PER_THOUSAND_INSTRUCTIONS ? 1000 : 1;
            add(rates, (struct rate){kind, factor * count->value.mean / base->value.mean,
                                     count->is_scaled || base->is_scaled});
            return;
        }
    }
}

static void relate_hardware(struct rates *rates, const struct counts *counts, const struct count *count)
{
    const struct perf_event_attr *attributes = &count->attributes;
    switch (generic_config(count)) {
    case PERF_COUNT_HW_CPU_CYCLES:
        /* The time is that of all levels, and on a whole CPU includes halts. Either would understate the clock. */
        if (count->enabled_ns > 0 && !attributes->exclude_user && !attributes->exclude_kernel && !counts->covers_idle)
            add(rates, (struct rate){RATE_GIGAHERTZ, count->value.mean * (double)count->value.runs / count->enabled_ns,
                                     count->is_scaled});
        return;
    case PERF_COUNT_HW_BUS_CYCLES:
    case PERF_COUNT_HW_REF_CPU_CYCLES:
        return;
    case PERF_COUNT_HW_INSTRUCTIONS:
        relate(rates, counts, count, RATE_PER_CYCLE, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
        return;
    case PERF_COUNT_HW_STALLED_CYCLES_FRONTEND:
    case PERF_COUNT_HW_STALLED_CYCLES_BACKEND:
        relate(rates, counts, count, RATE_SHARE_OF_CYCLES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
        return;
    case PERF_COUNT_HW_BRANCH_MISSES:
        relate(rates, counts, count, RATE_SHARE_OF_BRANCHES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
        break;
    case PERF_COUNT_HW_CACHE_MISSES:
        relate(rates, counts, count, RATE_SHARE_OF_ACCESSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES);
        break;
    default:
        break;
    }
    relate(rates, counts, count, RATE_PER_THOUSAND_INSTRUCTIONS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
}

/* Intel counts as the instruction TLB's accesses only the hits of its second level, so misses are no share of those. */
static bool is_miss_among_accesses(const struct count *count)
{
    uint64_t config = generic_config(count);
    return count->attributes.type == PERF_TYPE_HW_CACHE && config & CACHE_MISS_BIT &&
           (config & 0xff) != PERF_COUNT_HW_CACHE_ITLB;
}

struct rates rates_of(const struct counts *counts, const struct count *count)
{
    struct rates rates = {0};
    double elapsed_ns = counts->elapsed_ns.mean;
    if (!count_is_known(count) || count->event->is_snapshot || !(elapsed_ns > 0))
        return rates;
    if (is_event(count, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK) ||
        is_event(count, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)) {
        add(&rates, (struct rate){RATE_CPUS, count->value.mean / elapsed_ns, count->is_scaled});
        return rates;
    }
    uint32_t type = count->attributes.type;
    if (is_miss_among_accesses(count))
        relate(&rates, counts, count, RATE_SHARE_OF_ACCESSES, type, generic_config(count) & ~CACHE_MISS_BIT);
    if (type == PERF_TYPE_HARDWARE)
        relate_hardware(&rates, counts, count);
    else if (type != PERF_TYPE_SOFTWARE && count->event->counters.items[0].pmu.is_core)
        relate(&rates, counts, count, RATE_PER_THOUSAND_INSTRUCTIONS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    if (!rates.count)
        add(&rates, (struct rate){RATE_PER_SECOND, count->value.mean * SECOND_NS / elapsed_ns, count->is_scaled});
    return rates;
}
