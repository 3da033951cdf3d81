/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The memory that the programs share with user space, and each CPU's scratch space. */
#pragma once

#include "abi/cache.h"
#include "abi/python_walk.h"
#include "abi/sample.h"
#include "abi/step.h"
#include "bpf/kernel.h"

const volatile struct sampler_settings settings = {0};
const volatile uint64_t signature_bits = 0; /* as in struct step_state */
struct sampler_control control;
struct cache_directory directory;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, CACHE_SETS);
    __type(key, uint32_t);
    __type(value, struct cache_set);
} cache_sets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, SPACE_TABLES);
    __type(key, uint32_t);
    __type(value, struct space_table);
} space_tables SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} target_cgroup SEC(".maps");

/* Separate maps rather than an array of maps, each update of which waits for an RCU grace period. */
struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, COPY_PAGE_BYTES);
} ring0 SEC(".maps"), ring1 SEC(".maps"), ring2 SEC(".maps"), ring3 SEC(".maps"), ring4 SEC(".maps"),
    ring5 SEC(".maps"), ring6 SEC(".maps"), ring7 SEC(".maps");

enum {
    RECENT_RULE_BITS = 10
};

/* The part of the stack that was read last. */
struct window {
    uint64_t address;
    uint64_t reach;    /* a word can start at any offset below this */
    uint64_t last_top; /* where the last walk ended; beyond it lies cold memory that this one will hardly need */
    uint64_t words[COPY_PAGE_BYTES / sizeof(uint64_t)];
};

/* Return addresses repeat, and this finds their rules in one load instead of two searches. */
struct recent_rule {
    uint64_t frame;
    uint32_t table_version;
    uint32_t plain_version; /* the same if the rule is of the usual kind, and otherwise 0 */
    struct rule rule;
    uint32_t caller_index;
} __attribute__((aligned(32)));

struct task_ids {
    uint64_t key; /* which task these are of */
    uint32_t pid, tid;
};

/* Wakings that come in a row from one thread with the same registers. */
struct broadcast {
    uint64_t fingerprint, count;
    uint64_t last_ns, walked_ns; /* of the last of them, and of the last that had its own stack */
};

/* A walk's state lives here rather than on the stack, where the verifier would try to follow every value. */
struct scratch {
    uint64_t resuming;      /* the key of the thread whose wait's record lacks only its user frames, or 0 */
    uint64_t unreported_ns; /* how much of that wait no survey has reported */
    uint64_t claimed;       /* by a uprobe or a hit */
    uint64_t woke_ns;       /* when a hit last woke the reader */
    struct broadcast broadcast;
    struct step_state state;
    uint64_t table_version;
    uint32_t table_index;
    uint32_t frame_count, frame_limit; /* in words: details, kernel frames and user frames */
    uint32_t bytes_since_query;
    uint64_t announced_space;
    struct task_ids last_task;
    struct handoff handoff;
    struct window window;
    struct python_walk python;
    struct recent_rule recent[1 << RECENT_RULE_BITS];
    struct sample_header header;
    union {
        uint64_t frames[MAX_RECORD_WORDS];
        struct wait_record wait;
        struct waking_record waking;
        struct block_record block;
        struct hit_record hit;
    };
};

/* A tick can interrupt the scheduler's programs, and a survey can sleep, so each has scratch space of its own. */
enum scratch_context {
    CONTEXT_TICK,
    CONTEXT_SCHEDULER,
    CONTEXT_SURVEY,
    CONTEXT_CLAIMED, /* the first of CLAIMED_SCRATCHES */
};

/* One for each CPU in each context, but only one for the survey. The value of a per-CPU map cannot be this large. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct scratch);
} scratches SEC(".maps");

ABI_INLINE struct scratch *scratch_of(enum scratch_context context)
{
    uint32_t index = context * settings.cpu_limit + (context == CONTEXT_SURVEY ? 0 : bpf_get_smp_processor_id());
    if ((settings.block_slots || settings.hits) && context > CONTEXT_SURVEY)
        index -= settings.cpu_limit - 1;
    return bpf_map_lookup_elem(&scratches, &index);
}

/* The program of a uprobe or a tracepoint stays on its CPU, but another can preempt or interrupt it. */
ABI_INLINE struct scratch *claim_scratch(uint32_t *context_ret)
{
    for (uint32_t context = CONTEXT_CLAIMED; context < CONTEXT_CLAIMED + CLAIMED_SCRATCHES; context++) {
        struct scratch *scratch = scratch_of(context);
        if (scratch && !__sync_lock_test_and_set(&scratch->claimed, 1)) {
            *context_ret = context;
            return scratch;
        }
    }
    return NULL;
}
