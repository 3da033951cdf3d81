/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The memory that the allocation hook shares with the recorder: one region for a whole tree of processes.
 *
 * Records travel in lanes. A writer takes any free lane for one record, so it never waits for another writer, be that
 * stopped, killed or the code that its signal interrupted. A record is a struct channel_record. That of an allocation
 * goes on with a struct channel_stack, its frames, any Python frames and, if the stack was copied, a struct
 * channel_handoff and the bytes.
 *
 * Every process can write all of this, so the recorder believes none of it.
 */
#pragma once

#include "abi/arch.h"
#include "abi/cache.h"
#include "abi/frame.h"
#include "abi/python_directory.h"
#include "abi/sample.h"

#define CHANNEL_MAGIC UINT64_C(0x32706165686c7764) /* the last byte is the layout's version */
#define CHANNEL_RECORDER_DIED (1U << 30)           /* FUTEX_OWNER_DIED */

enum {
    CHANNEL_LANES = 64,
    LANE_BYTES = 1 << 20,
    LANE_BELL_BYTES = LANE_BYTES / 4, /* a writer rings each time that this much has gone into a lane */
    CHANNEL_COPY_BYTES = 256 << 10,   /* of stack and Python frames, in one record */
    CHANNEL_RECORD_BYTES = CHANNEL_COPY_BYTES + MAX_USER_FRAMES * 8 + 4096,
    CHANNEL_LOSERS = 64,
    BACKLOG_GRAIN_BYTES = 16 << 10,
    CHANNEL_MOST_HALVINGS = 16,
};

enum channel_record_kind {
    CHANNEL_ALLOCATION = 1,
    CHANNEL_FREE,
    CHANNEL_GREETING, /* a new program has the hook */
};

struct channel_record {
    uint64_t time_ns; /* on the kernel's monotonic clock, whatever the writer's time namespace */
    uint64_t address, size_bytes;
    uint32_t pid, tid;     /* in dwell's PID namespace */
    uint32_t record_bytes; /* with all that follows; a multiple of 8 */
    uint8_t kind, mapped, padding;
    uint8_t halvings; /* of an allocation's chance of being reported, because the recorder was behind */
};

/* The hook's space table has its pid for `space_id`, and its generation for `exec_pages`. */
struct channel_stack {
    uint64_t caller;     /* the frames before this one are the hook's own */
    uint64_t generation; /* a process takes a new one whenever its table may be out of date */
    uint64_t table_ns;
    uint64_t hash; /* of the table's version, the caller and the frames */
    uint32_t frame_count, python_words;
    uint8_t outcome, used_frame_pointer, copied, padding[5];
};

struct channel_copy {
    uint64_t address, size_bytes; /* the size is a multiple of 8, and may be 0 */
};

/* As struct handoff. */
struct channel_handoff {
    uint64_t registers[REGISTER_COUNT];
    uint64_t known_registers, frame_index;
    struct channel_copy copies[2];
    struct goroutine goroutine;
};

#define OWN_CACHE_LINE _Alignas(128) /* processors fetch them in pairs */

/* Positions count all the bytes that have ever gone through the lane. */
struct channel_lane {
    OWN_CACHE_LINE uint64_t holder; /* pid << 32 | tid, or 0 */
    uint64_t head;
    OWN_CACHE_LINE uint64_t tail;
};

enum channel_phase {
    CHANNEL_NOT_YET,
    CHANNEL_RECORDING,
    CHANNEL_OVER
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what every record reads is apart from what changes */
struct channel_control {
    uint64_t magic;
    uint64_t interval_bytes;
    uint64_t pid_namespace; /* the inode of dwell's */
    uint64_t proc_device;   /* of a /proc that numbers tasks as that namespace does, or 0 */
    uint32_t always_copy;
    uint32_t phase;
    uint32_t recorder; /* a robust futex, in which the kernel sets CHANNEL_RECORDER_DIED */

    /* Once a wait for room has been in vain, no process waits until the recorder has answered and made some. */
    uint32_t has_given_up, answers_when_given_up;

    OWN_CACHE_LINE uint32_t bell; /* a futex: writers add to it to wake the recorder */
    uint32_t answers;             /* grows with the bell, unless the recorder is stopped or stuck */
    uint32_t rings_on_miss;       /* cleared by the writer that does so */
    uint32_t room_is_awaited;     /* a futex: set by writers, and cleared by the recorder when it has made some */
    uint32_t backlog;             /* unread grains in all lanes: writers add theirs, and the recorder counts afresh */
    uint64_t last_generation;

    OWN_CACHE_LINE uint64_t lost_blocks;
    uint64_t lost_frees, thinned_blocks;
    uint32_t losers[CHANNEL_LOSERS]; /* by pid % CHANNEL_LOSERS: one that has lost a free, 0, or CHANNEL_MANY_LOSERS */
};

#define CHANNEL_MANY_LOSERS UINT32_MAX

struct channel_memory {
    struct channel_control control;
    struct channel_lane lanes[CHANNEL_LANES];
    struct python_directory python;

    /* A record starts at its position % LANE_BYTES, and runs on past the end rather than wrap around. */
    _Alignas(COPY_PAGE_BYTES) uint8_t records[CHANNEL_LANES][LANE_BYTES + CHANNEL_RECORD_BYTES];

    /* The hook maps the rest for reading only. */
    _Alignas(COPY_PAGE_BYTES) struct cache_set sets[CACHE_SETS];
    struct space_table tables[SPACE_TABLES];
    struct cache_directory directory;
};
