/* Whether events may be missing, in constant time, for those who go through a trace in order. */
#pragma once

#include "profile/trace.h"

/* A zeroed one may be given to gap_sweep_deinit(). */
struct gap_sweep {
    VECTOR(struct trace_gap) gaps; /* by their start */
    size_t begun_count;
    uint64_t until_ns, *cpu_until_ns; /* the latest end of those that have begun */
};

MUST_CHECK struct error *gap_sweep_init(struct gap_sweep *sweep, const struct trace *trace);
void gap_sweep_deinit(struct gap_sweep *sweep);

/* As trace_has_gap(), for an event's CPU or TRACE_ANY_CPU. No range may end before that of an earlier call. */
bool gap_sweep_meets(struct gap_sweep *sweep, uint32_t cpu, struct time_range range);
