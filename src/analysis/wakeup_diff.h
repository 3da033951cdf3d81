/*
 * Wake-up latencies of two sets of runs. Latencies have heavy tails and come in bursts, so no test here takes them for
 * independent. A percentile is measured once in each of a few units, and Welch's test compares the logarithms. The
 * units are the runs, where each side has several; otherwise they are consecutive parts of a side.
 */
#pragma once

#include "analysis/diff.h"
#include "analysis/wakeups.h"

enum {
    WAKEUP_DIFF_PARTS = 8,
    WAKEUP_RATE = LATENCY_PERCENTILES, /* wake-ups a second; the measures before it are the percentiles */
    WAKEUP_MEASURES
};

enum wakeup_finding {
    WAKEUP_UNJUDGED,
    WAKEUP_WITHIN_NOISE,
    WAKEUP_LOWER,
    WAKEUP_HIGHER,
};

struct wakeup_change {
    double values[SIDE_COUNT]; /* over all of a side's runs; NAN for a percentile of nothing */
    double p_value;            /* before any correction; NAN if it is not judged */
    enum wakeup_finding finding;
};

struct wakeup_diff_row {
    struct text name;
    struct latencies sides[SIDE_COUNT];
    struct wakeup_change changes[WAKEUP_MEASURES];
};

struct wakeup_run {
    const char *source;
    enum side side;
    char *scheduler; /* or NULL */
    uint64_t duration_ns;
    uint64_t seen_ns; /* that without the gaps, in which no wake-up is counted */
    bool is_traced, is_partial, has_losses;
};

/* Zeroed but for the first two. */
struct wakeup_diff {
    bool by_process;
    double alpha; /* the chance of any false finding */

    VECTOR(struct wakeup_run) runs;
    VECTOR(struct named_wakeup) wakeups;
    struct profile *names;

    bool by_runs; /* they are the units */
    struct wakeup_diff_row all;
    VECTOR(struct wakeup_diff_row) rows; /* those with a finding first, then by the change in their total */
};

void wakeup_diff_deinit(struct wakeup_diff *diff);

/* The base's runs come first. `source` must outlive the diff, and the profile need not. */
MUST_CHECK struct error *wakeup_diff_add(struct wakeup_diff *diff, const struct profile *profile,
                                         const struct selection *selection, enum side side, const char *source);
MUST_CHECK struct error *wakeup_diff_finish(struct wakeup_diff *diff);
