/* How many events there were of each type. An event belongs to the thread that was running. */
#pragma once

#include "analysis/trace/scope.h"

enum trace_split {
    TRACE_SPLIT_NONE,
    TRACE_SPLIT_CPU,
    TRACE_SPLIT_PROCESS,
    TRACE_SPLIT_THREAD,
};

struct event_count {
    const struct trace_type *type;
    uint32_t id;  /* of the CPU, process or thread */
    uint32_t tid; /* of the first event */
    uint64_t count;
};

struct event_counts {
    VECTOR(struct event_count) rows; /* the largest first, and none that is 0 */
    uint64_t total;
};

MUST_CHECK struct error *event_counts_init(struct event_counts *counts, const struct trace_scope *scope,
                                           enum trace_split split);
void event_counts_deinit(struct event_counts *counts);
