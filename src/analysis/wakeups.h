/* How long threads were runnable before they ran: after being woken, and apart from that, after losing the CPU. */
#pragma once

#include "analysis/latencies.h"
#include "analysis/timeline.h"

struct wakeup_row {
    struct profile_thread task; /* for a process, `tid` and `thread_name` are 0 */
    struct latencies woken, preempted;
};

/* A zeroed table may be given to wakeup_table_deinit(). */
struct wakeup_table {
    struct wakeup_row all;
    VECTOR(struct wakeup_row) rows;    /* most time runnable after being woken first */
    VECTOR(const struct span *) worst; /* every wake-up, slowest first */
    double unsplit;                    /* the weight of the waits whose wake-up was not seen */
    bool by_process;
};

MUST_CHECK struct error *wakeup_table_init(struct wakeup_table *table, const struct timeline *timeline,
                                           bool by_process);
void wakeup_table_deinit(struct wakeup_table *table);

/* The wait from which a thread was woken into this one, or NULL if that was not kept. Mind its `retries`. */
const struct span *wakeup_blocked_span(const struct timeline *timeline, const struct span *runnable);

/* The scheduler that was in charge, or NULL if the file does not say. */
const char *scheduler_name(const struct profile *profile);
