/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Putting together the records that tell of a followed thread: a wait, a waking, its life. */
#pragma once

#include "abi/syscalls.h"
#include "bpf/files.h"
#include "bpf/output.h"
#include "bpf/threads.h"

enum {
    SIGKILL_BIT = 1 << 8
};

ABI_INLINE void begin_record(struct scratch *scratch, enum record_kind kind, uint64_t detail_bytes, uint64_t time_ns)
{
    scratch->frame_count = detail_bytes / sizeof(uint64_t);
    scratch->header = (struct sample_header){
        .time_ns = time_ns, .outcome = WALK_NOT_TAKEN, .kind = kind, .detail_words = scratch->frame_count};
}

ABI_INLINE uint16_t facts_of_state(uint32_t state)
{
    bool idle = state & TASK_NOLOAD;
    return (state & TASK_UNINTERRUPTIBLE && !idle ? FACT_UNINTERRUPTIBLE : 0) |
           (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN) ? FACT_STOPPED : 0);
}

/* Whatever ends a process, the kernel gives its threads SIGKILL. */
ABI_INLINE bool is_being_killed(struct task_struct *task)
{
    return task->pending.signal.sig[0] & SIGKILL_BIT;
}

ABI_INLINE bool is_memory_map_lock(struct task_struct *task, uint64_t lock)
{
    return lock && lock == (uint64_t)BPF_CORE_READ(task, mm) + bpf_core_field_offset(struct mm_struct, mmap_lock);
}

/* `task` is off the CPU, and has not run since it began to wait. */
ABI_INLINE void gather_facts(struct wait_facts *facts, const struct thread_state *thread, struct task_struct *task)
{
    *facts = (struct wait_facts){.flags = thread->facts, .kernel_lock = thread->kernel_lock};
    facts->flags |= BPF_CORE_READ_BITFIELD(task, in_iowait) * FACT_IO;
    facts->flags |= BPF_CORE_READ_BITFIELD(task, frozen) * FACT_STOPPED;
    facts->flags |= is_being_killed(task) * FACT_KILLED;
    if (is_memory_map_lock(task, facts->kernel_lock))
        facts->flags |= FACT_MEMORY_MAP_LOCK;
    facts->syscall = arch_syscall(task, facts->arguments);
}

ABI_INLINE void begin_wait_record(struct scratch *scratch, const struct thread_state *thread, struct task_struct *task,
                                  uint64_t time_ns)
{
    begin_record(scratch, RECORD_WAIT, offsetof(struct wait_record, file), time_ns);
    scratch->header.pid = thread->pid;
    scratch->header.tid = thread->tid;
    scratch->wait.times = thread->times;
    scratch->wait.goes_on = scratch->wait.repeated = false;
    gather_facts(&scratch->wait.facts, thread, task);
}

/* Global, so that the verifier follows its many cases once. */
__noinline int64_t descriptor_argument(int64_t syscall)
{
    return syscall_descriptor_argument(syscall);
}

/* Before any frames. */
ABI_INLINE void make_room_for_file(struct scratch *scratch)
{
    if (scratch->wait.times.blocked_weight_ns && descriptor_argument(scratch->wait.facts.syscall) != NO_ARGUMENT)
        scratch->frame_count = scratch->header.detail_words = sizeof(scratch->wait) / sizeof(uint64_t);
}

/* If there is room for it. */
ABI_INLINE void add_file(struct scratch *scratch, struct task_struct *task)
{
    const struct wait_facts *facts = &scratch->wait.facts;
    if (scratch->header.detail_words != sizeof(scratch->wait) / sizeof(uint64_t))
        return;
    uint64_t argument = (uint64_t)descriptor_argument(facts->syscall);
    if (argument < sizeof(facts->arguments) / sizeof(*facts->arguments))
        describe_descriptor(task, facts->arguments[argument], &scratch->wait.file);
}

/* Where the kernel's frames go. There is room for MAX_KERNEL_FRAMES. */
ABI_INLINE uint64_t *kernel_frames_of(struct scratch *scratch)
{
    return &scratch->frames[scratch->header.detail_words % MAX_DETAIL_WORDS];
}

/* `bytes` is what a helper has returned for them. */
ABI_INLINE void count_kernel_frames(struct scratch *scratch, long bytes)
{
    scratch->header.kernel_count = bytes > 0 ? (uint64_t)bytes / sizeof(uint64_t) : 0;
    scratch->frame_count += scratch->header.kernel_count;
}

/* Of a task that is off the CPU. They leave out the scheduler's own functions. */
ABI_INLINE void add_sleeping_frames(struct scratch *scratch, struct task_struct *task)
{
    long bytes = bpf_get_task_stack(task, kernel_frames_of(scratch), MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
    count_kernel_frames(scratch, bytes);
}

ABI_INLINE void send_life(const struct thread_state *thread, bool ended, uint64_t now_ns)
{
    struct {
        struct sample_header header;
        struct life_record life;
    } record = {
        {.time_ns = now_ns,
         .pid = thread->pid,
         .tid = thread->tid,
         .kind = RECORD_LIFE,
         .detail_words = sizeof(record.life) / sizeof(uint64_t)},
        {.since_ns = thread->followed_ns, .inner_tid = thread->inner_tid, .ended = ended},
    };
    /* If it is lost, the next one makes up for it, or else the thread's life seems shorter than its samples. */
    void *ring = own_ring();
    bpf_ringbuf_output(ring, &record, sizeof(record), wakeup_if_filling(bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA)));
}
