#include "analysis/trace/gpu_owner.h"

#include "base/radix.h"

static const char *name_or_mark(struct text name)
{
    return name.length ? name.bytes : "[unnamed]";
}

const char *gpu_thread_name(const struct profile *profile, uint32_t tid)
{
    return name_or_mark(trace_thread_name(profile, tid));
}

struct gpu_owner gpu_owner_of(const struct profile *profile, uint32_t tid)
{
    const struct trace_task *task = trace_find_task(profile->trace, tid);
    return (struct gpu_owner){trace_process_of(profile->trace, tid), !task || !task->pid,
                              name_or_mark(trace_process_name(profile, tid))};
}

static uint64_t nearest_rank(const value_vector *sorted, unsigned percent)
{
    return sorted->count ? sorted->items[(sorted->count * percent + 99) / 100 - 1] : 0;
}

struct error *values_percentile(value_vector *values, unsigned percent, uint64_t *ret)
{
    TRY_ALLOC(VECTOR_RADIX_SORT(values));
    *ret = nearest_rank(values, percent);
    return NULL;
}

struct error *values_spread(value_vector *values, struct spread *ret)
{
    *ret = (struct spread){.count = values->count};
    TRY(values_percentile(values, 50, &ret->p50));
    ret->p90 = nearest_rank(values, 90);
    ret->p99 = nearest_rank(values, 99);
    ret->most = nearest_rank(values, 100);
    VECTOR_EACH(value, values)
        ret->total += *value;
    return NULL;
}
