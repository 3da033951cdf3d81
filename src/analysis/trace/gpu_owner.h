/* Whose a GPU job is, and the order statistics of the tables of jobs and frames. */
#pragma once

#include "analysis/trace/gpu.h"
#include "analysis/trace/scope.h"

/* A process; or a thread, where the trace does not tell its process. */
struct gpu_owner {
    uint32_t id;
    bool is_thread;
    const char *name; /* the profile's */
};

struct gpu_owner gpu_owner_of(const struct profile *profile, uint32_t tid);
const char *gpu_thread_name(const struct profile *profile, uint32_t tid);

typedef VECTOR(uint64_t) value_vector;

/* Exact, as a trace has every value. "analysis/latencies.h" has the same ranks for samples, whose counts are estimates.
 */
struct spread {
    uint64_t count, total, p50, p90, p99, most;
};

/* Sorts the values, and gives the one of the nearest rank; 0 if there are none. */
MUST_CHECK struct error *values_percentile(value_vector *values, unsigned percent, uint64_t *ret);
MUST_CHECK struct error *values_spread(value_vector *values, struct spread *ret);

static inline uint64_t overlap_ns(struct time_range range, uint64_t from_ns, uint64_t until_ns)
{
    from_ns = MAX(from_ns, range.from_ns);
    until_ns = MIN(until_ns, range.until_ns);
    return until_ns - MIN(from_ns, until_ns);
}
