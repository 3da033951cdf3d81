/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * Following calls of an allocator through uprobes. A return probe would replace the return address, which breaks
 * exceptions, stack switching and every walk meanwhile. So the return instructions have plain probes, and a call ends
 * at the one that finds the stack pointer where it was at the start.
 */
#pragma once

#include "abi/allocator.h"
#include "bpf/output.h"
#include "bpf/targets.h"

enum {
    MMAP_FIXED = 0x10,
    MMAP_ANONYMOUS = 0x20,
};

/* The outermost call that a thread is in. Those that it makes are the allocator's own business. */
struct allocator_call {
    uint64_t sp; /* 0 if there is none */
    uint64_t function, caller;
    uint64_t size_bytes, result_address;
    uint64_t gap_bytes; /* until the next sample */
    uint8_t kind;
    bool sampled, has_gap, has_nested;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct allocator_call);
} allocator_calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, struct block_key);
    __type(value, struct block_owner);
} sampled_blocks SEC(".maps");

/* Global, so that the verifier checks it once. */
__noinline uint64_t draw_gap(void)
{
    return exponential_gap(bpf_get_prandom_u32(), settings.alloc_interval_bytes);
}

ABI_INLINE bool is_sampled(struct allocator_call *call)
{
    if (!settings.alloc_interval_bytes)
        return true;
    if (!call->has_gap)
        call->gap_bytes = draw_gap();
    call->has_gap = call->gap_bytes >= call->size_bytes;
    call->gap_bytes -= call->size_bytes;
    return !call->has_gap;
}

/* Of a block, or with a size, of a range that is unmapped. Global, so that the verifier checks it once. */
__noinline int send_free(uint64_t address, uint64_t size_bytes)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct {
        struct sample_header header;
        struct block_record block;
    } record = {
        .header = {.time_ns = bpf_ktime_get_ns(),
                   .pid = task_pid(task),
                   .tid = task_tid(task),
                   .kind = RECORD_FREE,
                   .detail_words = sizeof(record.block) / sizeof(uint64_t)},
        .block = {.address = address, .size_bytes = size_bytes, .mapped = size_bytes != 0},
    };
    void *ring = own_ring();
    if (bpf_ringbuf_output(ring, &record, sizeof(record),
                           wakeup_if_filling(bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA)))) {
        control.free_lost_ns = record.header.time_ns;
        __sync_fetch_and_add(&control.lost_frees, 1);
    }
    return 0;
}

ABI_INLINE void release_block(struct task_struct *task, uint64_t address)
{
    struct block_key key = {arch_space_id(task), address};
    if (!address || !bpf_map_lookup_elem(&sampled_blocks, &key)) /* unlike deleting, this takes no lock */
        return;
    bpf_map_delete_elem(&sampled_blocks, &key);
    send_free(address, 0);
}

ABI_INLINE void send_allocation(struct task_struct *task, const struct allocator_call *call, uint64_t address)
{
    uint32_t context;
    struct scratch *scratch = claim_scratch(&context);
    if (!scratch) {
        __sync_fetch_and_add(&control.lost_blocks, 1);
        return;
    }
    struct task_ids ids = current_ids(task, &scratch->last_task);
    if (ids.pid && is_target(ids.pid)) {
        struct block_key key = {arch_space_id(task), address};
        struct block_owner owner = {bpf_ktime_get_ns(), ids.pid};
        bool mapped = call->kind == SITE_MMAP;
        bool untracked = !mapped && bpf_map_update_elem(&sampled_blocks, &key, &owner, BPF_ANY);
        scratch->block = (struct block_record){address, call->size_bytes, call->caller, mapped, untracked};
        scratch->frame_count = sizeof(scratch->block) / sizeof(uint64_t);
        scratch->header = (struct sample_header){.time_ns = owner.time_ns,
                                                 .pid = ids.pid,
                                                 .tid = ids.tid,
                                                 .kind = RECORD_ALLOCATION,
                                                 .detail_words = scratch->frame_count};
        finish_record(context, true);
    }
    CACHE_BARRIER();
    scratch->claimed = 0;
}

/*
 * An exception or a longjmp ends a call unseen. The next call then comes from further out, or to the same function
 * from the same depth, or after the return address has been overwritten.
 */
ABI_INLINE bool is_within(const struct allocator_call *call, const struct call_registers *now)
{
    if (now->sp > call->sp || (now->sp == call->sp && now->pc == call->function))
        return false;
    return arch_call_goes_on(call->sp, call->caller, now);
}

/* A mapping that cannot be touched only reserves addresses. */
ABI_INLINE bool maps_memory(const struct call_registers *now)
{
    return now->arguments[3] & MMAP_ANONYMOUS && (uint32_t)now->arguments[2];
}

ABI_INLINE uint64_t requested_bytes(enum site_kind kind, const uint64_t *arguments)
{
    if (kind == SITE_CALLOC)
        return arguments[0] * arguments[1]; /* if this overflows, the call fails */
    if (kind == SITE_MALLOC || kind == SITE_NEW)
        return arguments[0];
    return kind == SITE_POSIX_MEMALIGN ? arguments[2] : arguments[1];
}

ABI_INLINE void enter_allocator(struct task_struct *task, const struct call_registers *now, uint64_t cookie)
{
    struct allocator_call *call = bpf_task_storage_get(&allocator_calls, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!call)
        return;
    if (is_within(call, now)) {
        call->has_nested |= now->sp < call->sp;
        return;
    }
    enum site_kind kind = site_kind_of(cookie);
    /* A `new` that throws allocates its exception first. Any other call may have returned by a way without a probe. */
    if (call->sp && call->sampled && !(call->kind == SITE_NEW && call->has_nested))
        __sync_fetch_and_add(&control.lost_blocks, 1);
    call->sp = 0;
    call->caller = arch_caller(now);
    if (kind == SITE_MMAP && (!maps_memory(now) || site_is_own_call(cookie, now->pc, call->caller)))
        return;
    call->sp = now->sp;
    call->function = now->pc;
    call->kind = kind;
    call->has_nested = false;
    call->size_bytes = requested_bytes(kind, now->arguments);
    call->result_address = now->arguments[0];
    call->sampled = is_sampled(call);
}

ABI_INLINE void leave_allocator(struct task_struct *task, const struct call_registers *now)
{
    struct allocator_call *call = bpf_task_storage_get(&allocator_calls, task, NULL, 0);
    if (!call || call->sp != now->sp)
        return;
    call->sp = 0;
    if (!call->sampled || arch_caller(now) != call->caller)
        return;
    uint64_t address = now->result;
    if (call->kind == SITE_POSIX_MEMALIGN)
        address = (uint32_t)now->result ? 0 : user_word(call->result_address);
    if ((int64_t)address > 0)
        send_allocation(task, call, address);
}

/* A block is reported as freed before the allocator has it, so that its next use comes later. */
ABI_INLINE void visit_site(struct call_registers *now, uint64_t cookie)
{
    struct task_struct *task = bpf_get_current_task_btf();
    enum site_kind kind = site_kind_of(cookie);
    if (kind == SITE_FREE || kind == SITE_REALLOC)
        release_block(task, now->arguments[0]);
    if ((kind == SITE_MUNMAP || (kind == SITE_MMAP && now->arguments[3] & MMAP_FIXED)) && now->arguments[1])
        send_free(now->arguments[0], now->arguments[1]);

    if (kind >= SITE_REALLOC)
        enter_allocator(task, now, cookie);
    if (kind >= SITE_FREE)
        return;

    if (kind == SITE_RETURN_ARGUMENT)
        now->result = now->arguments[0];
    if (kind != SITE_EARLY_RETURN || arch_return_early(now, early_return_of(cookie)))
        leave_allocator(task, now);
}
