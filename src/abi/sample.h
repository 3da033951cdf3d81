/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * What the BPF sampler and user space say to each other. A record in a ring is a struct sample_header, the details
 * of its kind, the kernel's frames, the user frames (each innermost first), any Python frames ("abi/python.h") and, if
 * the stack was copied, a struct handoff and its pages.
 */
#pragma once

#include "abi/arch.h"
#include "abi/file.h"
#include "abi/frame.h"
#include "abi/goroutine.h"
#include "abi/wait.h"

enum {
    MAX_KERNEL_FRAMES = 256,
    MAX_DETAIL_WORDS = 128,
    MAX_RECORD_WORDS = MAX_DETAIL_WORDS + MAX_KERNEL_FRAMES + MAX_USER_FRAMES,
    MAX_HIT_BRANCHES = 32,
    THREAD_WAYS = 7, /* threads in each set of their table */
    SAMPLE_RINGS = 8,
    CLAIMED_SCRATCHES = 2, /* on each CPU */
    COPY_PAGE_BYTES = 4096,
    MAX_COPY_PAGES = 64,
    PID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
    KERNEL_NAME_BYTES = 640,
};

/* How far the kernel got with the user stack. */
enum walk_outcome {
    WALK_COMPLETE,
    WALK_MISSED,   /* it could not step from the last frame, which may not even be code */
    WALK_HOPELESS, /* nor could user space */
    WALK_TOO_DEEP,
    WALK_32_BIT,
    WALK_KERNEL_THREAD, /* in this and the following there is no user stack */
    WALK_IN_EXEC,
    WALK_EXITING,
    WALK_NOT_TAKEN, /* there is one, but the collector could not or would not read it */
};

enum record_kind {
    RECORD_TICK, /* has no details */
    RECORD_WAIT,
    RECORD_WAKING,
    RECORD_LIFE,
    RECORD_ALLOCATION,
    RECORD_FREE,
    RECORD_HIT,
};

struct sample_header {
    uint64_t time_ns;
    uint64_t space_id, exec_pages; /* as in struct space_table */
    uint64_t table_ns;             /* `valid_ns` of the table that the walk used, or 0 */
    uint32_t pid, tid;             /* in dwell's PID namespace */
    uint16_t kernel_count, user_count;
    uint8_t kind, detail_words;
    uint8_t outcome;
    uint8_t used_frame_pointer : 1, copied : 1, has_python : 1;
};

/* The details of each kind. "collect/event.h" says what they mean. */
struct wait_record {
    struct wait_times times;
    struct wait_facts facts;
    uint32_t goes_on, repeated;
    struct file_description file; /* left out unless the system call has one */
};

struct waking_record {
    uint64_t since_ns;
    uint32_t woken_tid;
    uint16_t same_stack, foreign;
    char name[16];
};

struct life_record {
    uint64_t since_ns;
    uint32_t inner_tid, ended;
};

struct block_record {
    uint64_t address, size_bytes, caller;
    uint32_t mapped, untracked;
};

enum hit_flag {
    HIT_IS_PRECISE = 1 << 0, /* the event has a `precise_ip` */
    HIT_IS_EXACT = 1 << 1,   /* the PMU vouches for this sample's instruction */
    HIT_IS_FAULT = 1 << 2,
    HIT_HAS_DATA = 1 << 3,
};

/* What a program is told of the event that it is linked to. */
union hit_cookie {
    uint64_t word;
    struct {
        uint16_t event, flags;
        union {
            uint32_t period;      /* of a tracepoint */
            uint32_t branch_type; /* of any other: its `branch_sample_type` */
        };
    };
};

/* What perf knows of a sample. Each is 0 if it does not. */
struct overflow {
    uint64_t pc, address, latency, source;
};

/* It ends before `overflow` for a tracepoint, and otherwise after the last branch that there is. */
struct hit_record {
    union hit_cookie cookie;
    uint64_t period;
    struct overflow overflow;
    uint64_t branches[MAX_HIT_BRANCHES][3]; /* struct perf_branch_entry */
};

_Static_assert(sizeof(struct hit_record) < MAX_DETAIL_WORDS * sizeof(uint64_t), "details precede the frames");
_Static_assert(sizeof(struct wait_record) < MAX_DETAIL_WORDS * sizeof(uint64_t), "details precede the frames");

struct copied_pages {
    uint64_t address; /* of the first page */
    uint64_t count;
    uint64_t absent; /* a bit for each page that could not be read */
};

struct handoff {
    uint64_t registers[REGISTER_COUNT];
    uint64_t known_registers;
    uint64_t frame_index;          /* the user frame that they belong to: the first or the last */
    struct copied_pages copies[2]; /* the second is the stack that the first was entered from, if any */
    struct goroutine goroutine;
};

enum sampler_scope {
    SAMPLE_FOLLOWED,
    SAMPLE_CGROUP,
    SAMPLE_EVERYTHING
};

/* Fixed before loading, so that the verifier removes what is not used. */
struct sampler_settings {
    uint32_t scope;
    uint32_t pid_namespace; /* the inode of dwell's, or 0 if that is the initial one */
    uint32_t ring_count, ring_bytes;
    uint32_t cpu_limit;   /* above the number of every CPU that is sampled */
    uint32_t frame_limit; /* for the user stack; at most MAX_USER_FRAMES */
    uint32_t always_copy;
    uint32_t cache_sets;    /* a power of 2, up to CACHE_SETS */
    uint32_t follows_execs; /* with SAMPLE_FOLLOWED: every program is followed until user space says otherwise */

    uint32_t waits, syscalls;
    uint32_t skips_wakers; /* and with them blame */
    uint32_t tally_slots;  /* on each side: a power of 2, or 0 */
    uint32_t thread_sets;  /* a power of 2; 0 if no threads are followed */
    uint32_t period_ns;
    uint32_t own_pid;
    uint64_t cgroup_id;

    uint32_t hits;                   /* whether any listed event is sampled */
    uint32_t tracepoints, overflows; /* and whether some of them are tracepoints, and some are not */
    uint32_t block_slots;            /* 0 without uprobes */
    uint64_t alloc_interval_bytes;
};

struct sampler_control {
    uint64_t wake_on_miss;
    uint64_t lost_samples, lost_wait_ns;
    uint64_t follows_threads;                          /* set once sampling has begun */
    uint64_t forks_without_room, threads_without_room; /* the second is of one survey */
    uint64_t survey_least_ns, survey_only_discovers;
    uint64_t follows_hits;
    uint64_t follows_heap, lost_blocks, lost_frees;
    uint64_t free_lost_ns;             /* when the last was */
    uint32_t followed[PID_LIMIT / 32]; /* a bit for each process */
};
