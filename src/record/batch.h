/* Samples on their way from the thread that unwinds to the thread that names and writes. */
#pragma once

#include "abi/file.h"
#include "abi/wait.h"
#include "base/buffer.h"
#include "collect/event_list.h"
#include "profile/global_lock.h"
#include "profile/profile.h"
#include "record/binaries.h"

struct batch_frame {
    struct binary *binary; /* NULL in the kernel */
    uint64_t address;      /* as in struct profile_location */
};

/* As struct profile_branch. An end without a binary is in the kernel only if it has a kernel's address. */
struct batch_branch {
    struct batch_frame from, to;
    uint16_t cycles;
    uint8_t flags, kind;
};

struct batch_branches {
    VECTOR(struct batch_branch) list;
};

enum sample_role {
    ROLE_TICK,  /* of the CPU's clock */
    ROLE_HIT,   /* of a listed event */
    ROLE_WAKER, /* the stack that ended the wait which comes next */
    ROLE_WAIT,  /* takes the batch's next wait; its time is when that began */
    ROLE_LIFE,  /* takes its next life, and has no frames */
    ROLE_SITE,  /* a thread and stack for the batch's blocks; its time means nothing */
};

/* The blocked or the runnable part of a wait, as far as it lies within the recording and has not yet been passed on. */
struct batch_wait {
    struct wait_facts facts;
    uint64_t length_ns, weight_ns; /* either may be 0 */
    uint64_t blame_ns;             /* due to the waker, if this proves to be a lock */
    bool runnable;
    bool extends;    /* the thread's last one; then it has no frames, no file, and only flags and words for facts */
    bool unfinished; /* its facts may then have the futex's words */
    enum file_kind file_kind;
    size_t file_name; /* where it starts in the batch's names */

    /* If the first argument is a futex in a binary's data. */
    struct binary *futex_binary;
    uint64_t futex_elf_vaddr;
};

/* Every survey gives one for each thread, before any wait of that thread. */
struct batch_life {
    uint64_t lived_ns; /* within the recording, since the last one */
    uint32_t inner_tid;
    bool ended;
    uint64_t until_ns; /* where `lived_ns` ends, on the clock of the events */
};

struct batch_sample {
    uint64_t time_ns; /* on the clock of the events */
    uint32_t pid, tid;
    char process_name[TASK_NAME_BYTES], thread_name[TASK_NAME_BYTES];
    uint32_t frame_count;
    uint16_t flags;
    uint8_t root;       /* the enum location_kind of a marker above the frames; LOCATION_CODE for none */
    uint8_t truncation; /* with LOCATION_TRUNCATED */
    uint8_t role;
    uint16_t hit_event;    /* with ROLE_HIT */
    uint16_t branch_count; /* likewise: it takes the batch's next so many */
    bool has_access;       /* likewise */
    bool has_precise_leaf; /* likewise: its last frame is the instruction that the CPU named, and no part of the walk */
    uint64_t hit_period;   /* likewise */
    struct global_lock gil;
};

struct batch_tally {
    struct profile_tally tally; /* but for its thread and name */
    uint32_t pid, tid;
    char process_name[TASK_NAME_BYTES], thread_name[TASK_NAME_BYTES];
    size_t name; /* where it starts in the batch's names */
};

/* A zeroed batch is empty. */
struct batch {
    VECTOR(struct batch_sample) samples;
    VECTOR(struct batch_frame) frames; /* of each sample in turn, outermost first */
    struct batch_branches branches;
    VECTOR(struct profile_access) accesses;
    VECTOR(struct batch_wait) waits;
    VECTOR(struct batch_life) lives;
    VECTOR(struct batch_tally) tallies;
    VECTOR(struct profile_block) blocks; /* `stack` says which of the samples with ROLE_SITE has it, and the thread */
    VECTOR(struct profile_fate) fates;
    VECTOR(struct profile_footprint) footprints;
    VECTOR(struct batch_frame) settled; /* the last word on named code with a ticket */
    VECTOR(struct hit_times) hit_times; /* of each listed event, from the start; or none */
    uint32_t site_count;
    struct buffer names;        /* each ends in a NUL */
    struct binary_list retired; /* no later batch refers to these, and this one owns them */
};

/* Appends a sample and its `frame_count` frames. */
MUST_CHECK struct error *batch_add_sample(struct batch *batch, struct batch_sample sample,
                                          const struct batch_frame *frames);

size_t batch_bytes(const struct batch *batch);

/* Empties the batch, and keeps its memory. */
void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);
