/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Putting a sample into a ring. As a ring fills up, samples lose depth before they lose weight. */
#pragma once

#include "bpf/handoff.h"
#include "bpf/python.h"

enum {
    QUERY_INTERVAL_BYTES = 16 << 10,
    HIT_WAKEUP_INTERVAL_NS = 1000000,
};

ABI_INLINE void *ring_by_index(uint32_t index)
{
    switch (settings.ring_count > 1 ? index % settings.ring_count : 0) {
    case 0:
        return &ring0;
    case 1:
        return &ring1;
    case 2:
        return &ring2;
    case 3:
        return &ring3;
    case 4:
        return &ring4;
    case 5:
        return &ring5;
    case 6:
        return &ring6;
    default:
        return &ring7;
    }
}

ABI_INLINE uint32_t own_ring_index(void)
{
    return settings.ring_count > 1 ? bpf_get_smp_processor_id() : 0;
}

ABI_INLINE void *own_ring(void)
{
    return ring_by_index(own_ring_index());
}

ABI_INLINE uint64_t wakeup_if_filling(uint64_t used_bytes)
{
    return used_bytes > settings.ring_bytes / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* The size of the header, the details and the frames, in a form that the verifier can bound. */
ABI_INLINE uint64_t record_bytes(const struct scratch *scratch)
{
    uint64_t count = scratch->frame_count;
    barrier_var(count);
    if (count > MAX_RECORD_WORDS)
        count = MAX_RECORD_WORDS;
    return sizeof(scratch->header) + count * sizeof(uint64_t);
}

/*
 * A page at a time, because a read that meets an absent page fails whole, and an untouched local array is such a page
 * in the middle of a stack. The loop follows the verifier's one path for both copies.
 */
ABI_INLINE void copy_pages(struct bpf_dynptr *record, uint32_t offset, struct handoff *handoff)
{
    for (uint64_t page = 0; page < MAX_COPY_PAGES + HOME_STACK_PAGES; page++) {
        void *into = bpf_dynptr_data(record, offset + page * COPY_PAGE_BYTES, COPY_PAGE_BYTES);
        if (!into)
            return;
        uint64_t second = (handoff->copies[0].count - page - 1) >> 63;
        barrier_var(second);
        struct copied_pages *copy = &handoff->copies[second];
        uint64_t within = page - second * handoff->copies[0].count;
        int64_t result = bpf_probe_read_user(into, COPY_PAGE_BYTES, (void *)(copy->address + within * COPY_PAGE_BYTES));
        copy->absent |= (uint64_t)result >> 63 << within % 64;
    }
}

/* Global, so that the verifier checks it once. Returns whether the sample was sent. */
__noinline int send_with_stack(uint32_t context, uint64_t wakeup)
{
    struct scratch *scratch = scratch_of(context);
    if (!scratch)
        return false;
    struct handoff *handoff = &scratch->handoff;
    uint64_t frames_end = record_bytes(scratch), pages_start = frames_end + sizeof(*handoff);
    uint64_t size = pages_start + (handoff->copies[0].count + handoff->copies[1].count) * COPY_PAGE_BYTES;

    struct bpf_dynptr record;
    if (bpf_ringbuf_reserve_dynptr(own_ring(), size, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
        return false;
    }
    scratch->header.copied = true;
    bpf_dynptr_write(&record, 0, &scratch->header, frames_end, 0);
    copy_pages(&record, pages_start, handoff);
    bpf_dynptr_write(&record, frames_end, handoff, sizeof(*handoff), 0);
    bpf_ringbuf_submit_dynptr(&record, wakeup);
    return true;
}

ABI_INLINE bool wants_stack(const struct sample_header *header)
{
    return header->outcome == WALK_MISSED || (settings.always_copy && header->outcome <= WALK_HOPELESS);
}

/* Asking costs a call, so samples without a stack ask only now and then. 0 if this one does not. */
ABI_INLINE uint64_t ring_bytes_used(struct scratch *scratch, void *ring, uint64_t size)
{
    scratch->bytes_since_query += size;
    if (scratch->bytes_since_query < QUERY_INTERVAL_BYTES && !wants_stack(&scratch->header))
        return 0;
    scratch->bytes_since_query = 0;
    return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
}

/* A space without a current table misses at every sample until user space acts, so its first miss never waits for a
 * round. */
ABI_INLINE bool is_news(struct scratch *scratch)
{
    const struct sample_header *header = &scratch->header;
    if (header->outcome != WALK_MISSED)
        return false;
    uint64_t space = header->space_id ^ header->exec_pages << 40;
    if (header->table_ns || space == scratch->announced_space)
        return control.wake_on_miss;
    scratch->announced_space = space;
    return true;
}

ABI_INLINE void count_loss(const struct scratch *scratch)
{
    __sync_fetch_and_add(scratch->header.kind == RECORD_ALLOCATION ? &control.lost_blocks : &control.lost_samples, 1);
    if (scratch->header.kind == RECORD_WAIT)
        __sync_fetch_and_add(&control.lost_wait_ns, scratch->unreported_ns);
}

/* Waking the reader takes an interrupt, whose own tracepoints would otherwise wake it again without end. */
ABI_INLINE uint64_t space_out_wakeups(struct scratch *scratch, uint64_t wakeup)
{
    if (wakeup == BPF_RB_NO_WAKEUP || scratch->header.time_ns - scratch->woke_ns < HIT_WAKEUP_INTERVAL_NS)
        return BPF_RB_NO_WAKEUP;
    scratch->woke_ns = scratch->header.time_ns;
    return wakeup;
}

/* Sends what is in the scratch space, which is of the current task. */
ABI_INLINE void send_scratch(struct scratch *scratch, enum scratch_context context)
{
    void *ring = own_ring();
    uint64_t size = record_bytes(scratch), used = ring_bytes_used(scratch, ring, size);
    uint64_t wakeup = is_news(scratch) ? BPF_RB_FORCE_WAKEUP : wakeup_if_filling(used);
    if (settings.hits && scratch->header.kind == RECORD_HIT)
        wakeup = space_out_wakeups(scratch, wakeup);

    if (wants_stack(&scratch->header) && used < settings.ring_bytes / 4 * 3) {
        plan_handoff(context, used < settings.ring_bytes / 4 ? MAX_COPY_PAGES : MAX_COPY_PAGES / 4);
        if (send_with_stack(context, wakeup))
            return;
    }
    if (bpf_ringbuf_output(ring, &scratch->header, size, wakeup) == 0)
        return;
    if (settings.ring_count == 1 ||
        bpf_ringbuf_output(ring_by_index(own_ring_index() + 1), &scratch->header, size, BPF_RB_FORCE_WAKEUP))
        count_loss(scratch);
}

/*
 * Every thread begins with a wait, at an address that it shares with its parent and whose rule, if any, is the
 * parent's. It has no callers, and copies of thousands of empty stacks would fill the ring.
 */
ABI_INLINE bool is_new_thread(struct task_struct *task)
{
    return task->pid != task->tgid && arch_is_clone_child(task);
}

ABI_INLINE void add_user_frames(struct scratch *scratch, enum scratch_context context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t first = scratch->frame_count;
    if (!take_user_registers(scratch, task))
        return;
    if (is_new_thread(task)) {
        add_first_frame_only(scratch);
        scratch->state.sp = scratch->handoff.registers[REGISTER_SP];
        scratch->header.outcome = WALK_COMPLETE;
    } else {
        walk_user_stack(scratch);
    }
    scratch->header.user_count = scratch->frame_count - first;
    add_python_frames(scratch, context);
}

/* Adds the current task's user frames if `walks`, and sends the record. Global, so that the verifier checks it once. */
__noinline int finish_record(uint32_t context, uint32_t walks)
{
    struct scratch *scratch = scratch_of(context);
    if (!scratch)
        return 0;
    if (walks)
        add_user_frames(scratch, context);
    send_scratch(scratch, context);
    return 0;
}
