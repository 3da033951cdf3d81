/* The last step of scheduling_init(). Private to this folder. */
#pragma once

#include "analysis/trace/scheduling.h"
#include "base/map.h"

struct sched_thread {
    struct stretch open; /* has no end yet */
    bool is_known;       /* whether `open` holds */
    bool is_followed;    /* an event shows that a partial trace was kept to it */
    uint32_t wakeup;     /* that led to `open`, or NO_EVENT */
    uint32_t early;      /* a wake-up that came while it still ran, or NO_EVENT */
    uint64_t switches, contradictions;
    size_t stretch_count, next_row;
};

/* Takes stretches in the order of their ends, and the threads by tid. Drops those of threads that were not seen whole.
 */
MUST_CHECK struct error *scheduling_sort(struct scheduling *scheduling, const struct map *threads);
