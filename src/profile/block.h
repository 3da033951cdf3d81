/*
 * Native memory. A recording holds the blocks that were sampled, and the samples of the four metrics below are derived
 * from those when it is read. The numbers of every enum here are stored in profiles: add, never renumber.
 */
#pragma once

#include "base/compiler.h"

#define METRIC_ALLOC "alloc"             /* bytes allocated */
#define METRIC_ALLOCATIONS "allocations" /* calls */
#define METRIC_LIVE "live"               /* bytes not freed at the end */
#define METRIC_PEAK "peak"               /* bytes held when their sum was at its highest */

enum block_fate {
    FATE_HELD = 0,     /* it was still there at the end */
    FATE_FREED = 1,    /* by the program, or by an exec */
    FATE_ORPHANED = 2, /* its process exited with it: it counts as live, though it is in no heap after that */
    FATE_UNKNOWN = 3,  /* word of its freeing may have been lost, so it does not count as live */
};

enum block_flag {
    BLOCK_AT_PEAK = 1 << 0,
    BLOCK_MAPPED = 1 << 1,        /* by the program's own mmap */
    BLOCK_BEGAN_EARLIER = 1 << 2, /* in an earlier period of a loop, which has counted its allocation */
};

/*
 * A sampled block. One that was freed within a moment, and is not at the peak, may share a row with others of its
 * thread and stack that had about its size and lifetime. The row then has their means, and the time of the first.
 */
struct profile_block {
    uint64_t id;          /* with its pid and size, tells it apart through all periods of a loop; 0 for a shared row */
    int64_t time_ns;      /* since the recording began; negative only if it began earlier */
    uint64_t lifetime_ns; /* until its fate, or the end */
    uint64_t size_bytes;
    double bytes, count; /* what it stands for; `bytes` is whole */
    uint32_t samples;    /* how many share the row */
    uint32_t stack, thread;
    uint8_t fate, flags;
};

static inline int64_t block_end_ns(const struct profile_block *block)
{
    return (int64_t)((uint64_t)block->time_ns + block->lifetime_ns);
}

/* The variance of `bytes` as an estimate. Those of blocks add up, and it is 0 for one that was sure to be sampled. */
static inline double block_variance(const struct profile_block *block)
{
    return MAX(block->bytes * (block->bytes / block->samples - (double)block->size_bytes), 0);
}

static inline bool block_is_live(const struct profile_block *block)
{
    return block->fate == FATE_HELD || block->fate == FATE_ORPHANED;
}

/* Only on the way to a file: what became of a block that was written as FATE_HELD, with a lifetime of 0. */
struct profile_fate {
    uint64_t id, time_ns;
    uint8_t fate;
};

/* A process's resident memory at one moment. */
struct profile_footprint {
    uint64_t time_ns, resident_bytes;
    uint32_t pid;
};
