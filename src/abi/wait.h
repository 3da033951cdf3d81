/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What a collector reports about a wait, and how short waits are sampled. */
#pragma once

#include "abi/types.h"

enum {
    SYSCALL_NONE = -1, /* the thread entered the kernel by an interrupt or a fault */
    SYSCALL_UNKNOWN = -2,
    FUTEX_WORDS = 8,
};

enum wait_fact {
    FACT_PREEMPTED = 1 << 0,
    FACT_UNINTERRUPTIBLE = 1 << 1,
    FACT_IO = 1 << 2,              /* the kernel counts it as waiting for I/O */
    FACT_STOPPED = 1 << 3,         /* by a signal, a debugger or a cgroup's freezer */
    FACT_BEGAN_EARLIER = 1 << 4,   /* than it says: the thread was found waiting */
    FACT_INTERRUPT_WOKE = 1 << 5,  /* certainly; otherwise the waker's kernel frames tell */
    FACT_WAKING_UNSEEN = 1 << 6,   /* so the blocked part includes the runnable one */
    FACT_FUTEX_WORDS = 1 << 7,     /* they could be read, which only a survey tries */
    FACT_MEMORY_MAP_LOCK = 1 << 8, /* `kernel_lock` is the process's mmap_lock */
    FACT_KILLED = 1 << 9,          /* it ended only because its process is dying */
    FACT_COMMON_FUTEX = 1 << 10,   /* other processes are known to have it at the same address */
};

/* The evidence for a wait's cause. */
struct wait_facts {
    uint32_t flags;
    int32_t syscall;
    uint64_t arguments[6];
    uint64_t kernel_lock;              /* the address of a sleeping lock that it contends for, or 0 */
    uint32_t futex_words[FUTEX_WORDS]; /* the memory from the futex word on */
};

/*
 * A thread is blocked from `since_ns` until `woken_ns`, and runnable from then until the time of the report. Either
 * part may be empty. A part that weighs nothing was not sampled, and one that weighs its length is exact.
 */
struct wait_times {
    uint64_t since_ns, woken_ns;
    uint64_t blocked_weight_ns, runnable_weight_ns;
    uint64_t blame_ns; /* due to the waker, if this proves to be a lock */
};

/* A thread's short waits are all kept while they are few, so that a quiet program's counts are exact. */
enum {
    ALLOWANCE_BURST = 64,
    PERIODS_PER_ALLOWED_WAIT = 4,
};

/* Whether one more may be kept. `*allowance_ns` starts at 0, and is the time from which that is so. */
ABI_INLINE bool wait_allowance_take(uint64_t *allowance_ns, uint32_t period_ns, uint64_t now_ns)
{
    if (now_ns < *allowance_ns)
        return false;
    uint64_t cost_ns = (uint64_t)PERIODS_PER_ALLOWED_WAIT * period_ns;
    bool full = now_ns - *allowance_ns > ALLOWANCE_BURST * cost_ns;
    *allowance_ns = (full ? now_ns - ALLOWANCE_BURST * cost_ns : *allowance_ns) + cost_ns;
    return true;
}

/*
 * Each thread's short waits are laid end to end and cut into periods, with one random tick in each period. A wait
 * weighs a period for each tick that falls in it. So its expected weight is its length, whatever pattern the waits
 * have, and their total is never out by more than a period.
 */
struct wait_clock {
    uint32_t until_tick_ns;
    uint32_t after_tick_ns; /* the rest of that tick's period */
};

/* Starts a zeroed clock, or moves on from a tick that has just fallen. */
ABI_INLINE void wait_clock_next_tick(struct wait_clock *clock, uint32_t period_ns, uint32_t random)
{
    uint32_t within_ns = 1 + (uint32_t)((uint64_t)random * period_ns >> 32);
    *clock = (struct wait_clock){clock->after_tick_ns + within_ns, period_ns - within_ns};
}

/* The quick way, which needs no random number: whether a wait holds no tick. If so, it is done with. */
ABI_INLINE bool wait_clock_skips(struct wait_clock *clock, uint64_t length_ns)
{
    if (length_ns >= clock->until_tick_ns)
        return false;
    clock->until_tick_ns -= (uint32_t)length_ns;
    return true;
}

/* The weight of a wait that is shorter than a period, and so holds two ticks at most. */
ABI_INLINE uint64_t wait_clock_weigh(struct wait_clock *clock, uint64_t length_ns, uint32_t period_ns, uint64_t random)
{
    uint64_t weight_ns = 0;
    for (int ticks = 0; !wait_clock_skips(clock, length_ns) && ticks < 2; ticks++, random >>= 32) {
        length_ns -= clock->until_tick_ns;
        weight_ns += period_ns;
        wait_clock_next_tick(clock, period_ns, (uint32_t)random);
    }
    return weight_ns;
}
