/*
 * Adds up weights by stack. The ids of one program's stacks lie close together, so sums are kept in short runs of ids,
 * and most additions need no look-up. They are floating point: exact up to 2^53, and they never wrap around.
 */
#pragma once

#include "base/index.h"
#include "service/store/weights.h"

enum {
    SUMS_RUN_STACKS = 16
};

struct sum {
    double value, samples;
};

struct sum_run {
    uint64_t generation;
    uint32_t group; /* the caller's, for sums that are to stay apart */
    uint32_t first_stack;
    struct sum sums[SUMS_RUN_STACKS];
};

/* A zeroed one is empty. */
struct sums {
    VECTOR(struct sum_run) runs;
    struct index index;
    struct weights section; /* scratch */
};

void sums_deinit(struct sums *sums);

/* Adds a blob's weights times `factor`. Too many different stacks are REFUSAL_TOO_LARGE. */
MUST_CHECK struct error *sums_add_blob(struct sums *sums, struct text blob, uint32_t group, double factor);

/* Likewise, for other sums. */
MUST_CHECK struct error *sums_add_all(struct sums *sums, const struct sums *from, double factor);

/* Puts the runs in the order of generation, group and stack. Nothing may be added afterwards. */
void sums_sort(struct sums *sums);

/* Appends sorted sums of one group, all of them whole and at most WEIGHT_MAX. */
MUST_CHECK struct error *sums_encode(struct sums *sums, struct buffer *blob);
