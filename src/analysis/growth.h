/*
 * Whether the live bytes of some blocks keep growing. docs/memory.md states the rule.
 *
 * The time for which a block's process was seen is cut into eighths, and only the second half counts, so that start-up
 * and a cache that fills do not. If blocks come and go independently at a steady rate, the gain between two moments has
 * a mean of 0, and as its variance the sum of the squares of the blocks that are there at only one of them. That covers
 * both the chance in sampling and the program's own, so the rule is the same when every call was recorded.
 */
#pragma once

#include <math.h>

#include "base/clock.h"
#include "profile/heap.h"

#define GROWTH_LEAST_SPAN_NS SECOND_NS

enum {
    GROWTH_STEPS = 8,
    GROWTH_SIGMAS = 3,
};

/* In the order in which they are shown. */
enum growth_verdict {
    VERDICT_GROWING,
    VERDICT_UNSURE,  /* it rose, but by too few blocks or for too little time */
    VERDICT_KEPT,    /* allocated, and then left alone */
    VERDICT_CHURN,   /* the latest of many that were freed */
    VERDICT_UNTRIED, /* its processes were seen too briefly */
    VERDICT_COUNT
};

struct growth_span {
    int64_t from_ns, until_ns;
};

static inline uint64_t growth_span_ns(struct growth_span span)
{
    return (uint64_t)span.until_ns - (uint64_t)span.from_ns;
}

/* Sums over blocks; zeroed at first. */
struct growth {
    double levels[GROWTH_STEPS + 1];      /* the bytes at the start, and at the end of each step */
    bool has_survivors[GROWTH_STEPS + 1]; /* whether a live block first counts in that level */
    struct estimate live, live_blocks;
    double freed_bytes, unknown_bytes;
    double gain_squares, gain_variance; /* of the blocks that make the gain: with all chance, and with sampling's */
    double byte_ages;                   /* of the live blocks: the sum of bytes times nanoseconds */
    uint64_t oldest_ns, samples;        /* likewise */
    struct growth_span half;            /* covers the second halves of all the spans */
};

/* `span` is that of the block's process. */
void growth_add(struct growth *growth, const struct profile_block *block, struct growth_span span);

/* Any but VERDICT_UNTRIED. */
enum growth_verdict growth_judge(const struct growth *growth);

/* Whether it does not rise, and not for want of samples; or has not changed since the first step. */
bool growth_has_settled(const struct growth *growth);

/* The gain of the second half, in standard errors. */
double growth_sigmas(const struct growth *growth);

/* That gain in bytes a second. */
struct estimate growth_rate(const struct growth *growth);

/* The mean age of the live bytes. */
static inline double growth_age_ns(const struct growth *growth)
{
    return growth->live.value > 0 ? round(growth->byte_ages / growth->live.value) : 0;
}
