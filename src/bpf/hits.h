/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* A sample for a hit of any event that the user has named. */
#pragma once

#include "bpf/reports.h"
#include "bpf/targets.h"

/* An idle CPU has no process, but the interrupts that it takes are a part of the whole machine. */
ABI_INLINE bool wants_hits_of(uint32_t pid)
{
    if (!pid)
        return settings.scope == SAMPLE_EVERYTHING && !settings.pid_namespace;
    return pid != settings.own_pid && is_target(pid);
}

/* A flood costs no walks once it has nearly filled the ring, and leaves the rest to ticks and waits. */
ABI_INLINE bool has_room_for_hit(void)
{
    return bpf_ringbuf_query(own_ring(), BPF_RB_AVAIL_DATA) < settings.ring_bytes / 8 * 7;
}

/* NULL, with the loss counted, if there is no room for it. */
ABI_INLINE struct scratch *begin_hit(struct task_struct *task, uint32_t pid, uint32_t *context_ret)
{
    struct scratch *scratch = has_room_for_hit() ? claim_scratch(context_ret) : NULL;
    if (!scratch) {
        __sync_fetch_and_add(&control.lost_samples, 1);
        return NULL;
    }
    scratch->header = (struct sample_header){.time_ns = bpf_ktime_get_ns(),
                                             .pid = pid,
                                             .tid = current_ids(task, &scratch->last_task).tid,
                                             .kind = RECORD_HIT};
    return scratch;
}

ABI_INLINE void finish_hit(void *program_context, struct scratch *scratch, uint32_t context, uint64_t detail_bytes,
                           bool has_kernel_frames)
{
    scratch->frame_count = scratch->header.detail_words = detail_bytes / sizeof(uint64_t);
    if (has_kernel_frames)
        count_kernel_frames(scratch, bpf_get_stack(program_context, kernel_frames_of(scratch),
                                                   MAX_KERNEL_FRAMES * sizeof(uint64_t), 0));
    finish_record(context, true);
    CACHE_BARRIER();
    scratch->claimed = 0;
}

ABI_INLINE void send_hit(void *program_context, uint64_t cookie_word)
{
    union hit_cookie cookie = {cookie_word};
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = task_pid(task), context;
    if (!wants_hits_of(pid) || (cookie.period > 1 && bpf_get_prandom_u32() % cookie.period))
        return;
    struct scratch *scratch = begin_hit(task, pid, &context);
    if (!scratch)
        return;
    scratch->hit.cookie = cookie;
    scratch->hit.period = cookie.period;
    finish_hit(program_context, scratch, context, offsetof(struct hit_record, overflow), true);
}

/* From <linux/perf_event.h>. A field of a sample's data that lacks its flag holds rubbish. */
enum {
    PERF_SAMPLE_ADDR = 1 << 3,
    PERF_SAMPLE_WEIGHT = 1 << 14,
    PERF_SAMPLE_DATA_SRC = 1 << 15,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct perf_sample_data {
    uint64_t sample_flags, period, addr;
    union perf_sample_weight {
        uint64_t full;
    } weight;
    union perf_mem_data_src {
        uint64_t val;
    } data_src;
};

/* What the context of a perf event's program really is. The program's own view of it has no latency or source. */
struct bpf_perf_event_data_kern {
    struct perf_sample_data *data;
};

#pragma clang attribute pop

ABI_INLINE void read_overflow(struct saved_registers *sampled, struct hit_record *hit)
{
    struct bpf_perf_event_data_kern *context = (void *)sampled;
    struct perf_sample_data *data = BPF_CORE_READ(context, data);
    hit->period = BPF_CORE_READ(data, period);
    hit->overflow = (struct overflow){.pc = arch_sampled_pc(sampled)};
    hit->cookie.flags |= arch_pc_is_exact(sampled) * HIT_IS_EXACT;
    if (!(hit->cookie.flags & HIT_HAS_DATA))
        return;
    uint64_t known = BPF_CORE_READ(data, sample_flags);
    if (known & PERF_SAMPLE_ADDR)
        hit->overflow.address = BPF_CORE_READ(data, addr);
    if (known & PERF_SAMPLE_WEIGHT)
        hit->overflow.latency = BPF_CORE_READ(data, weight.full);
    if (known & PERF_SAMPLE_DATA_SRC)
        hit->overflow.source = BPF_CORE_READ(data, data_src.val);
}

/*
 * A precise event's `sampled` has the instruction that caused it. Its kernel frames and the task's saved registers are
 * the interrupt's all the same, so the walk is of one moment, and user space puts that instruction on it.
 */
ABI_INLINE void send_overflow(struct saved_registers *sampled, uint64_t cookie_word)
{
    union hit_cookie cookie = {cookie_word};
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = task_pid(task), context;
    struct scratch *scratch = pid && wants_hits_of(pid) ? begin_hit(task, pid, &context) : NULL;
    if (!scratch)
        return;
    struct hit_record *hit = &scratch->hit;
    hit->cookie = cookie;
    read_overflow(sampled, hit);
    long branch_bytes =
        cookie.branch_type ? bpf_read_branch_records((void *)sampled, hit->branches, sizeof(hit->branches), 0) : 0;
    finish_hit(sampled, scratch, context, offsetof(struct hit_record, branches) + (branch_bytes > 0 ? branch_bytes : 0),
               cookie.flags & HIT_IS_PRECISE || arch_in_kernel(sampled));
}
