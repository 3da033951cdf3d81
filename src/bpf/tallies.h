/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Adding to the tables that "abi/tally.h" describes. */
#pragma once

#include "abi/tally.h"
#include "bpf/threads.h"

enum {
    TALLY_PROBES = 64,
    PF_FORKNOEXEC = 0x40,
};

struct task_struct___tallies {
    struct {
        uint32_t cpu;
    } __attribute__((preserve_access_index)) thread_info;
    char comm[16];
} __attribute__((preserve_access_index));

struct tally_control tally_control;

/* One side after the other. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct tally_slot);
} tally_slots SEC(".maps");

/* The right to write to a side, for one thread. */
struct tally_writer {
    uint32_t side;
    uint32_t pid, tid;
    uint32_t found; /* of the last search */
    uint64_t process_name[2];
    uint64_t owner, key; /* of the present one */
};

ABI_INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

ABI_INLINE uint64_t *writers_of(const struct tally_writer *writer)
{
    return &tally_control.stripes[writer->tid % TALLY_STRIPES].writers;
}

/* False if the thread does not count now. Otherwise tally_end() must follow. */
ABI_INLINE bool tally_begin(struct tally_writer *writer, const struct thread_state *thread, struct task_struct *task)
{
    if (!tally_control.counting || (thread->tid == tally_control.launched_pid && task->flags & PF_FORKNOEXEC))
        return false;
    const uint64_t *name = (const uint64_t *)((struct task_struct___tallies *)task->group_leader)->comm;
    *writer = (struct tally_writer){
        .pid = thread->pid,
        .tid = task->pid == task->tgid ? thread->pid : thread->tid, /* an exec may just have made it the first */
        .process_name = {name[0], name[1]},
    };
    __sync_fetch_and_add(writers_of(writer), 1);
    CACHE_BARRIER(); /* arm64 orders nothing around an addition whose result is not used */
    writer->side = *(volatile uint32_t *)&tally_control.side % TALLY_SIDES;
    return true;
}

ABI_INLINE void tally_end(const struct tally_writer *writer)
{
    CACHE_BARRIER();
    __sync_fetch_and_add(writers_of(writer), -1);
}

ABI_INLINE struct tally_use *use_of(const struct tally_writer *writer)
{
    return &tally_control.used[writer->side % TALLY_SIDES];
}

static long try_slot(uint32_t probe, struct tally_writer *writer)
{
    uint64_t hash = mix(mix(writer->process_name[0], writer->owner), writer->key);
    uint32_t within = (hash + probe) & (settings.tally_slots - 1), index = writer->side * settings.tally_slots + within;
    struct tally_slot *slot = bpf_map_lookup_elem(&tally_slots, &index);
    if (!slot)
        return LOOP_STOP;
    if (!slot->owner && __sync_val_compare_and_swap(&slot->owner, 0, writer->owner) == 0) {
        slot->key = writer->key;
        slot->pid = writer->pid;
        __builtin_memcpy(slot->process_name, writer->process_name, sizeof(slot->process_name));
        __sync_fetch_and_add(&use_of(writer)->slots, 1);
        __sync_fetch_and_or(&use_of(writer)->claimed[within % MAX_TALLY_SLOTS / 64], UINT64_C(1) << within % 64);
    } else if (slot->owner != writer->owner || slot->key != writer->key || slot->pid != writer->pid ||
               slot->process_name[0] != writer->process_name[0] || slot->process_name[1] != writer->process_name[1]) {
        return LOOP_GO_ON;
    }
    writer->found = index;
    return LOOP_STOP;
}

/* A new slot has a count of 0. NULL if there is no room. */
ABI_INLINE struct tally_slot *tally_find(struct tally_writer *writer, enum slot_kind kind, uint64_t key)
{
    writer->owner = (uint64_t)writer->tid << 32 | kind;
    writer->key = key;
    writer->found = UINT32_MAX;
    bpf_loop(TALLY_PROBES, try_slot, writer, 0);
    return bpf_map_lookup_elem(&tally_slots, &writer->found);
}

/* Without a slot, it counts a loss. */
ABI_INLINE void tally_add(struct tally_slot *slot, uint64_t amount)
{
    if (!slot) {
        __sync_fetch_and_add(&tally_control.lost, 1);
        return;
    }
    slot->count++;
    slot->total += amount;
    if (amount > slot->largest)
        slot->largest = amount;
}

/* The kernel also reports a task that it has placed where it was. */
ABI_INLINE void count_migration(struct task_struct *task, uint32_t to_cpu)
{
    const struct thread_state *thread = thread_state_of(task);
    uint32_t from_cpu = ((struct task_struct___tallies *)task)->thread_info.cpu;
    struct tally_writer writer;
    if (!thread || from_cpu == to_cpu || !tally_begin(&writer, thread, task))
        return;
    tally_add(tally_find(&writer, SLOT_MIGRATION, from_cpu << 16 | to_cpu), 0);
    tally_end(&writer);
}
