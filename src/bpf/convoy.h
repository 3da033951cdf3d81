/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The threads that are blocked on one lock. A waiter far back in the queue sits through several holders, so each
 * release is charged what all the waiters have waited since the last one, not the wait of the one that it wakes.
 */
#pragma once

#include <linux/futex.h>

#include "bpf/threads.h"

enum {
    CONVOY_LIMIT = 8192,
    WAITER_BITS = 16,
    WAITER_LIMIT = 60000,
    CONVOY_TIME_SHIFT = 6, /* times are in units of 64 ns, so that 48 bits hold 2,500 hours of waiting */
    RELEASE_TRIES = 4,
};

#define COMMON_SPACE UINT64_MAX

struct convoy_key {
    uint64_t space_id; /* 0 for a kernel lock, or COMMON_SPACE */
    uint64_t address;
};

struct convoy {
    /*
     * One word, so that it changes atomically: the number of waiters and, above that, the sum of the times from which
     * each has yet to be charged.
     */
    uint64_t waiters;
    uint64_t released_ns;
    uint64_t formed_ns; /* tells it from an earlier one, which the map has evicted */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, CONVOY_LIMIT);
    __type(key, struct convoy_key);
    __type(value, struct convoy);
} convoys SEC(".maps");

ABI_INLINE uint64_t one_waiter(uint64_t since_ns)
{
    return since_ns >> CONVOY_TIME_SHIFT << WAITER_BITS | 1;
}

ABI_INLINE struct convoy_key convoy_key_of(const struct thread_state *thread, struct task_struct *task)
{
    if (thread->facts & FACT_COMMON_FUTEX)
        return (struct convoy_key){COMMON_SPACE, thread->futex};
    return thread->futex ? (struct convoy_key){arch_space_id(task), thread->futex}
                         : (struct convoy_key){0, thread->kernel_lock};
}

ABI_INLINE void convoy_join(struct thread_state *thread, struct task_struct *task)
{
    struct convoy_key key = convoy_key_of(thread, task);
    struct convoy *convoy = bpf_map_lookup_elem(&convoys, &key);
    if (!convoy) {
        bpf_map_update_elem(&convoys, &key, &(struct convoy){.formed_ns = thread->times.since_ns}, BPF_NOEXIST);
        convoy = bpf_map_lookup_elem(&convoys, &key);
    }
    if (!convoy || convoy->waiters % (1 << WAITER_BITS) >= WAITER_LIMIT)
        return;
    __sync_fetch_and_add(&convoy->waiters, one_waiter(thread->times.since_ns));
    thread->convoy_ns = convoy->formed_ns;
}

/*
 * A shared futex may be private memory all the same, as most robust mutexes are. Once one process has woken another at
 * the same address, as those that a server forks do, all their waiters there form one convoy.
 */
ABI_INLINE void note_common_futex(struct thread_state *thread, uint64_t now_ns)
{
    thread->facts |= FACT_COMMON_FUTEX;
    bpf_map_update_elem(&convoys, &(struct convoy_key){COMMON_SPACE, thread->futex},
                        &(struct convoy){.formed_ns = now_ns}, BPF_NOEXIST);
}

ABI_INLINE bool is_common_futex(uint64_t address, uint32_t operation)
{
    return !(operation & FUTEX_PRIVATE_FLAG) &&
           bpf_map_lookup_elem(&convoys, &(struct convoy_key){COMMON_SPACE, address});
}

ABI_INLINE bool waits_for_priority_lock(struct task_struct *task)
{
    return bpf_core_field_exists(task->pi_blocked_on) && task->pi_blocked_on;
}

/* Conditions and semaphores mostly wait on a word of 0, and are spared the cost of a convoy. */
ABI_INLINE void join_any_convoy(struct thread_state *thread, struct task_struct *task, uint32_t state)
{
    uint64_t arguments[6];
    bool priority_lock = waits_for_priority_lock(task);
    /* The kernel skips the program that would clear this while another thread is preempted in it. */
    if (thread->kernel_lock && thread->kernel_lock_entry != (uint32_t)arch_entry_fingerprint(task))
        thread->kernel_lock = 0;
    if (thread->kernel_lock) {
        convoy_join(thread, task);
    } else if ((state & TASK_FREEZABLE || priority_lock) && arch_syscall(task, arguments) == SYSCALL_FUTEX) {
        thread->futex = arguments[0];
        if (!(uint32_t)arguments[2] && !priority_lock)
            return;
        thread->facts |= is_common_futex(arguments[0], arguments[1]) * FACT_COMMON_FUTEX;
        convoy_join(thread, task);
    }
}

/* Takes all the waiting that has yet to be charged. That also clears any error which a race has left in the sum. */
ABI_INLINE uint64_t convoy_release(struct convoy *convoy, uint64_t now_ns)
{
    for (int try = 0; try < RELEASE_TRIES; try++) {
        uint64_t before = convoy->waiters, after = before % (1 << WAITER_BITS) * one_waiter(now_ns);
        if (now_ns < convoy->released_ns) /* another CPU has just released it, with a later time */
            break;
        if (__sync_val_compare_and_swap(&convoy->waiters, before, after) == before) {
            convoy->released_ns = now_ns;
            return (int64_t)(after - before) > 0 ? (after - before) >> WAITER_BITS << CONVOY_TIME_SHIFT : 0;
        }
    }
    return 0;
}

/* Returns the blame for a release at `now_ns`. A thread that leaves without one takes its uncharged time with it. */
ABI_INLINE uint64_t convoy_leave(struct thread_state *thread, struct task_struct *task, bool released, uint64_t now_ns)
{
    struct convoy_key key = convoy_key_of(thread, task);
    struct convoy *convoy = bpf_map_lookup_elem(&convoys, &key);
    uint64_t formed_ns = thread->convoy_ns, since_ns = thread->times.since_ns;
    thread->convoy_ns = 0;
    if (!convoy || convoy->formed_ns != formed_ns)
        return 0;
    uint64_t blame_ns = released ? convoy_release(convoy, now_ns) : 0, released_ns = convoy->released_ns;
    __sync_fetch_and_add(&convoy->waiters, -one_waiter(since_ns > released_ns ? since_ns : released_ns));
    return blame_ns;
}
