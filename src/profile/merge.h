/* Copies samples, tallies and blocks from one profile into another, with the rows that they use and no others. */
#pragma once

#include "profile/joiner.h"

/* Which part of a profile to copy. A zeroed part is all of it. */
struct profile_part {
    const bool *samples;            /* for each sample, whether to copy it; or NULL */
    const bool *tally_threads;      /* for each thread, whether to copy its tallies, blocks and footprints; or NULL */
    const bool *block_stacks;       /* for each stack, whether to copy its blocks; or NULL */
    const struct time_range *range; /* to which waits and footprints are clipped (for blocks, see heap.h); or NULL */
    bool keeps_owners;              /* a wait that is still going on keeps its owner, though `range` cuts its end */
    bool without_kernel, without_inlined, without_tallies, without_blocks;
    const char *heap_metric; /* the only one to be derived from the blocks; or NULL for all */
    bool without_wall;       /* the samples are too few to add up to METRIC_WALL, or to their threads' lifetimes */
};

/*
 * A new profile with `from`'s info. Its metrics are those that the part's samples use, or all if there are none. Of a
 * trace it has all events within the range, since those of one thread explain those of another.
 */
MUST_CHECK struct error *profile_copy(const struct profile *from, const struct profile_part *part,
                                      struct profile **ret);

/*
 * Adds all of `from`. Metrics with the same name and unit become one. If both profiles know when they began, times
 * count from the earlier start and the duration spans both; otherwise durations add up, and the result has no times.
 * It fails if either has a trace.
 */
MUST_CHECK struct error *profile_merge(struct profile *into, const struct profile *from);

/*
 * profile_merge() for many profiles, in linear time whatever their order. Times are wrong until merge_finish(), and the
 * metrics of memory until heap_join() after that.
 */
struct merge {
    struct profile *profile;
    uint64_t owed_ns; /* to the time of every sample, since the start has moved back */
};

MUST_CHECK struct error *merge_add(struct merge *merge, const struct profile *from);
void merge_finish(struct merge *merge);

/* Adds a part of `from` at the times that it has there, and leaves the info alone. A `joiner` is optional. */
MUST_CHECK struct error *profile_append(struct profile *into, const struct profile *from,
                                        const struct profile_part *part, struct joiner *joiner);

/* Copies a row at a time. What it is given refers to the tables of `from`, which must not grow meanwhile. */
struct copier;

/* Also copies the metrics. */
MUST_CHECK struct error *copier_create(struct profile *into, const struct profile *from, struct copier **ret);
void copier_destroy(struct copier *copier);
DEFINE_CLEANUP(struct copier, copier_destroy)

/* `wait` counts only if the sample has one. */
MUST_CHECK struct error *copier_add_wait(struct copier *copier, struct profile_sample sample, struct profile_wait wait);
MUST_CHECK struct error *copier_add_tally(struct copier *copier, struct profile_tally tally);
MUST_CHECK struct error *copier_add_block(struct copier *copier, struct profile_block block);
MUST_CHECK struct error *copier_add_location(struct copier *copier, uint32_t row);

/* Gives `into` the info of `from`, and the problems that have come to light for its binaries. */
MUST_CHECK struct error *copier_set_info(struct copier *copier);
