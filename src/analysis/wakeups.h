/* How long threads were runnable before they ran: after being woken, and apart from that, after losing the CPU. */
#pragma once

#include "analysis/timeline.h"

enum {
    WAKEUP_PERCENTILES = 3
};

extern const unsigned wakeup_percentiles[WAKEUP_PERCENTILES];

struct latencies {
    double count, total_ns;
    uint64_t percentiles_ns[WAKEUP_PERCENTILES], longest_ns; /* a sampled wait counts for all that it stands for */
    bool estimated;
};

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
