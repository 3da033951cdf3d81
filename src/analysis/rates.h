/* What a count means beside the time and the other counts: instructions a cycle, the share of branches that missed. */
#pragma once

#include "analysis/counts.h"

enum rate_kind {
    RATE_CPUS,
    RATE_GIGAHERTZ,
    RATE_PER_CYCLE,
    RATE_SHARE_OF_CYCLES,
    RATE_SHARE_OF_BRANCHES,
    RATE_SHARE_OF_ACCESSES,
    RATE_PER_THOUSAND_INSTRUCTIONS,
    RATE_PER_SECOND, /* of elapsed time */
};

struct rate {
    enum rate_kind kind;
    double value;
    bool is_scaled; /* one of its counts is an estimate */
};

struct rates {
    struct rate items[2];
    size_t count;
};

/* Counts are related only if both are known, and are of the same cores and privilege levels. */
struct rates rates_of(const struct counts *counts, const struct count *count);
