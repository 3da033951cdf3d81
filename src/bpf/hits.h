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

/* `cookie` is a struct hit_record's `event` below, and its period above. */
ABI_INLINE void send_hit(void *program_context, uint64_t cookie)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = task_pid(task), period = cookie >> 32;
    if (!wants_hits_of(pid) || (period > 1 && bpf_get_prandom_u32() % period))
        return;
    uint32_t context;
    struct scratch *scratch = has_room_for_hit() ? claim_scratch(&context) : NULL;
    if (!scratch) {
        __sync_fetch_and_add(&control.lost_samples, 1);
        return;
    }
    enum {
        DETAIL_WORDS = sizeof(struct hit_record) / sizeof(uint64_t)
    };
    scratch->hit = (struct hit_record){.event = (uint32_t)cookie};
    scratch->frame_count = DETAIL_WORDS;
    scratch->header = (struct sample_header){.time_ns = bpf_ktime_get_ns(),
                                             .pid = pid,
                                             .tid = current_ids(task, &scratch->last_task).tid,
                                             .kind = RECORD_HIT,
                                             .detail_words = DETAIL_WORDS};
    count_kernel_frames(scratch, bpf_get_stack(program_context, &scratch->frames[DETAIL_WORDS],
                                               MAX_KERNEL_FRAMES * sizeof(uint64_t), 0));
    finish_record(context, true);
    CACHE_BARRIER();
    scratch->claimed = 0;
}
