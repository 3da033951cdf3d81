/* One period of a recording, divided into a profile for each set of labels and metric. It takes linear time. */
#pragma once

#include "profile/profile.h"
#include "service/agent/roster.h"
#include "service/config/config.h"

#define LABEL_OF_PID "pid"
#define LABEL_OF_COMM "comm"

/* A sample, or the part of a wait that lies within one stint. */
struct share {
    uint32_t sample;
    uint32_t next; /* of the same series; NO_SHARE after the last */
    double weight;
};

#define NO_SHARE UINT32_MAX

struct series {
    const struct label_set *labels; /* the roster's */
    uint32_t pid, comm;             /* where they are labels too; the second is a string of the period */
    bool is_of_waits;
    uint32_t first_share;
};

/* What one of the period's stacks or locations became in the series that last used it. */
struct copied_row {
    uint32_t series_plus_one;
    uint32_t root; /* of a stack: the stack that it was put under */
    uint32_t row;
};

/* Zero but for the first three members at the start. What they point to must outlive the division. */
struct division {
    const struct profile *period;
    uint64_t from_ns; /* the time in the roster at which the period begins */
    const struct config_profiler *profiler;

    VECTOR(struct series) series;
    struct index index;
    VECTOR(struct share) shares;
    struct copied_row *stacks, *locations;
};

void division_deinit(struct division *division);

/* Finds the series. Samples of a process that had no labels at their time are in none. */
MUST_CHECK struct error *division_assign(struct division *division, const struct roster *roster);

/* Adds a series' labels to `labels`. */
MUST_CHECK struct error *division_labels(const struct division *division, size_t series, struct label_set *labels);

/*
 * A series as a profile with one metric and one sample for each stack, without threads or times. Once for each series,
 * and the roster is not needed for it.
 */
MUST_CHECK struct error *division_extract(struct division *division, size_t series, struct profile **ret);
