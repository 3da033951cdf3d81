/* Why a woken thread did not run at once: who woke it, and who had the CPU that it got in the end. */
#pragma once

#include "analysis/trace/scheduling.h"

enum {
    RIVALS_KEPT = 3
};

struct rival {
    uint32_t tid;
    uint64_t running_ns;
};

struct rivals {
    uint32_t waker_tid; /* 0 for an interrupt */
    uint32_t cpu;
    uint32_t last_tid;              /* from which it took the CPU over; 0 if that was idle */
    struct rival most[RIVALS_KEPT]; /* of those whose stretches are known; longest first */
    size_t count;
    uint64_t unexplained_ns; /* for which the CPU was idle, or ran what is not known */
};

/* The stretch of being woken that a thread was in at a time, or NULL. */
const struct stretch *rivals_find_wakeup(const struct scheduling *scheduling, uint32_t tid, uint64_t time_ns);

/* Looks at a bounded number of stretches, the last before the thread ran. */
struct rivals rivals_of(const struct trace *trace, const struct scheduling *scheduling, const struct stretch *woken);
