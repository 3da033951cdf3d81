/* The kernel's work items, each followed from its queue to the end of its function. */
#pragma once

#include "analysis/latencies.h"
#include "analysis/trace/scope.h"

struct work_row {
    struct text function, workqueue; /* the second is "" if the queueing was not seen */
    uint64_t count;                  /* of the items of which any part was seen */
    struct latencies queued, running;
};

/* One item's time in its queue, or in its function. */
struct work_span {
    uint64_t length_ns, start_ns;
    struct text function, workqueue;
    uint32_t tid, cpu; /* of the worker, when it began */
};

struct work_spans {
    VECTOR(struct work_span) all; /* shortest first */
};

/* A zeroed table may be given to workqueue_table_deinit(). */
struct workqueue_table {
    VECTOR(struct work_row) rows; /* most time running first */
    struct work_spans queued, running;
    uint64_t count;
    uint64_t unqueued_count, unstarted_count, unended_count; /* of the items of which that part is missing */
    struct profile *names;                                   /* owns the texts */
};

/* Has the items whose first event the scope chooses. */
MUST_CHECK struct error *workqueue_table_init(struct workqueue_table *table, const struct trace_scope *scope);
void workqueue_table_deinit(struct workqueue_table *table);
