/* A set of durations, summed up. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
    LATENCY_PERCENTILES = 3
};

extern const unsigned latency_percentiles[LATENCY_PERCENTILES];

struct latencies {
    double count, total_ns;
    uint64_t percentiles_ns[LATENCY_PERCENTILES], longest_ns; /* a sampled wait counts for all that it stands for */
    bool estimated;
};

struct latency {
    uint64_t length_ns;
    double count; /* that it stands for */
};

/* Sorts the items, shortest first. */
MUST_CHECK struct error *latencies_measure(struct latency *items, size_t count, struct latencies *ret);
