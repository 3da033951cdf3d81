/* From a profile's blocks to the samples of its four metrics of memory: for all of it, a part, or several periods. */
#pragma once

#include "profile/profile.h"

enum heap_metric {
    HEAP_ALLOC,
    HEAP_ALLOCATIONS,
    HEAP_LIVE,
    HEAP_PEAK,
    HEAP_METRIC_COUNT
};

/* HEAP_METRIC_COUNT for any other name. */
enum heap_metric heap_metric_of(const char *name);
const char *heap_metric_name(enum heap_metric metric);

static inline bool metric_is_of_heap(const char *name)
{
    return heap_metric_of(name) != HEAP_METRIC_COUNT;
}

struct estimate {
    double value, variance; /* those of blocks add up */
};

static inline void estimate_add(struct estimate *sum, struct estimate part)
{
    sum->value += part.value;
    sum->variance += part.variance;
}

bool block_counts_in(const struct profile_block *block, enum heap_metric metric);

/* What a block adds to a metric in which it counts. */
struct estimate block_estimate(const struct profile_block *block, enum heap_metric metric);

/* These two add up the blocks for which `selected` is true, or all if it is NULL. */
struct estimate heap_total(const struct profile *profile, const bool *selected, enum heap_metric metric);
double heap_unknown_bytes(const struct profile *profile, const bool *selected);

/* Adds the four to the profile's metrics. */
MUST_CHECK struct error *heap_add_metrics(struct profile *profile);

/*
 * Replaces each SAMPLE_OF_BLOCKS with new ones, for those of the four metrics that the profile lists. Unless
 * `info.peak_is_marked`, it first finds the blocks at the peak.
 */
MUST_CHECK struct error *heap_derive(struct profile *profile);

/* Of a block with an id: a hash that is the same in each period of a loop. */
uint64_t block_identity(const struct profile *profile, const struct profile_block *block);

/* After merging: makes one row of a block that several periods of a loop have, finds the peak, and derives. */
MUST_CHECK struct error *heap_join(struct profile *profile);

/*
 * A profile as a recording of `range` alone would have its heap: the blocks that were there, each with its fate at the
 * end of the range, and the peak within it. It owns its samples and blocks, and borrows all else from `whole`.
 */
struct heap_window {
    struct profile profile;
};

MUST_CHECK struct error *heap_window_init(struct heap_window *window, const struct profile *whole,
                                          struct time_range range);
void heap_window_deinit(struct heap_window *window);
