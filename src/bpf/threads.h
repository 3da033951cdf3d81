/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The threads whose waits or system calls are recorded. Every context switch on the machine looks here, and task
 * storage would cost a call each time, so this is a hash table in plain arrays, keyed by the task's address.
 */
#pragma once

#include "bpf/targets.h"

enum thread_phase {
    PHASE_RUNNING,
    PHASE_BLOCKED,
    PHASE_RUNNABLE
};

/* Only the thread's own context switches and its waking write to this, and the scheduler keeps those in order. */
struct thread_state {
    struct wait_times times; /* of its present wait */
    uint64_t allowance_ns;   /* from when a short wait may be kept without sampling */
    struct wait_clock clock;
    uint8_t phase;
    uint8_t woken_early; /* while it was still on the CPU */
    uint16_t facts;
    uint32_t host_tid;

    uint64_t futex;       /* the address that it is blocked on, or 0 */
    uint64_t kernel_lock; /* that it contends for, or 0 */
    uint64_t convoy_ns;   /* when the convoy that it is in was formed, or 0 */
    uint64_t surveyed_ns; /* when a survey last reported a wait of its */
    uint64_t followed_ns;
    uint32_t pid, tid, inner_tid;
    uint32_t kernel_lock_entry; /* the fingerprint of the entry to the kernel in which it came to that lock */
} __attribute__((aligned(64)));

enum {
    THREAD_PROBES = 4 /* sets that are tried in turn */
};

#define NO_THREAD UINT32_MAX

struct thread_set {
    uint64_t keys[THREAD_WAYS]; /* 0 in a free way */
    uint64_t spilled;           /* some key has had to go to the next set */
};

/* Nothing maps these two, but only an array that could be mapped has its values aligned to cache lines. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct thread_set);
} thread_sets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct thread_state);
} thread_states SEC(".maps");

/* Subtracting another pointer is the one way to make a number of one. The top bit of a key is clear. */
ABI_INLINE uint64_t thread_key(const struct task_struct *task)
{
    uint64_t distance = (uint64_t)task - (uint64_t)&control;
    barrier_var(distance);
    return distance >> 4;
}

ABI_INLINE uint32_t thread_set_index(uint64_t key, uint32_t probe)
{
    return ((uint32_t)(key * 0x9e3779b97f4a7c15 >> 32) + probe) & (settings.thread_sets - 1);
}

/* 1 + the way that holds `key`, or 0. Without branches, each of which the verifier would follow to the program's end.
 */
ABI_INLINE uint32_t find_way(const struct thread_set *set, uint64_t key)
{
    uint64_t way = 0;
#pragma unroll
    for (uint64_t i = 0; i < THREAD_WAYS; i++) {
        uint64_t below = (set->keys[i] ^ key) - 1;
        barrier_var(below);
        way += (below >> 63) * (i + 1);
    }
    return way;
}

/* Global, so that the verifier checks it once. */
__noinline uint32_t find_spilled_thread(uint64_t key)
{
    for (uint32_t probe = 1; probe < THREAD_PROBES; probe++) {
        uint32_t index = thread_set_index(key, probe);
        const struct thread_set *set = bpf_map_lookup_elem(&thread_sets, &index);
        uint32_t way = set ? find_way(set, key) : 0;
        if (way)
            return index * THREAD_WAYS + way - 1;
    }
    return NO_THREAD;
}

ABI_INLINE uint32_t thread_slot(uint64_t key)
{
    uint32_t index = thread_set_index(key, 0);
    const struct thread_set *set = bpf_map_lookup_elem(&thread_sets, &index);
    if (!set)
        return NO_THREAD;
    uint32_t way = find_way(set, key);
    if (way)
        return index * THREAD_WAYS + way - 1;
    return set->spilled ? find_spilled_thread(key) : NO_THREAD;
}

ABI_INLINE struct thread_state *thread_at(uint32_t slot)
{
    return bpf_map_lookup_elem(&thread_states, &slot);
}

/* NULL unless the task is followed. */
ABI_INLINE struct thread_state *thread_state_of(const struct task_struct *task)
{
    return thread_at(thread_slot(thread_key(task)));
}

ABI_INLINE uint64_t *key_at(uint32_t slot)
{
    uint32_t index = slot / THREAD_WAYS;
    struct thread_set *set = bpf_map_lookup_elem(&thread_sets, &index);
    if (!set)
        return NULL;
    uint64_t way = slot % THREAD_WAYS;
    barrier_var(way);
    return (uint64_t *)set + way % (THREAD_WAYS + 1); /* a power of 2, which the verifier can see is within the set */
}

/* Does nothing unless the task is followed. */
ABI_INLINE void release_thread(const struct task_struct *task)
{
    uint64_t key = thread_key(task), *stored = key_at(thread_slot(key));
    if (stored)
        __sync_val_compare_and_swap(stored, key, 0);
}

/* No task has this key, so a slot can be filled in before its thread is found there. */
#define KEY_RESERVED (UINT64_C(1) << 62)

/* Global, so that the verifier checks it once. */
__noinline uint32_t reserve_thread(uint64_t key)
{
    for (uint32_t probe = 0; probe < THREAD_PROBES; probe++) {
        uint32_t index = thread_set_index(key, probe);
        struct thread_set *set = bpf_map_lookup_elem(&thread_sets, &index);
        if (!set)
            break;
        for (uint32_t way = 0; way < THREAD_WAYS; way++) {
            if (__sync_val_compare_and_swap(&set->keys[way], 0, KEY_RESERVED) == 0)
                return index * THREAD_WAYS + way;
        }
        set->spilled = true;
    }
    return NO_THREAD;
}

ABI_INLINE void identify_thread(struct thread_state *thread, struct task_struct *task, uint64_t now_ns)
{
    thread->host_tid = task->pid;
    thread->pid = task_pid(task);
    thread->tid = task_tid(task);
    thread->inner_tid = task_inner_tid(task);
    thread->followed_ns = now_ns;
}

/* Fills in a reserved slot. NULL if there is none, because the table is full. */
ABI_INLINE struct thread_state *prepare_thread(uint32_t slot, struct task_struct *task, enum thread_phase phase,
                                               uint16_t facts)
{
    struct thread_state *thread = thread_at(slot);
    if (!thread)
        return NULL;
    uint64_t now_ns = bpf_ktime_get_ns();
    *thread = (struct thread_state){.times = {.since_ns = now_ns, .woken_ns = now_ns}, .phase = phase, .facts = facts};
    wait_clock_next_tick(&thread->clock, settings.period_ns, bpf_get_prandom_u32());
    identify_thread(thread, task, now_ns);
    return thread;
}

/* From here on the scheduler's programs find the task, which must not have been in the table. */
ABI_INLINE void follow_thread(uint32_t slot, const struct task_struct *task)
{
    uint64_t *key = key_at(slot);
    CACHE_BARRIER();
    if (key)
        *key = thread_key(task);
}

/* The idle tasks and the kernel's threads do nothing but wait, and dwell's own waits would feed on themselves. */
ABI_INLINE bool should_follow(struct task_struct *task)
{
    uint32_t pid = task->flags & PF_KTHREAD ? 0 : task_pid(task);
    return pid && pid != settings.own_pid && is_target_task(task, pid);
}
