/* From the readings of counters to a table: scaled for multiplexing, by kind of core, and averaged over runs. */
#pragma once

#include "collect/counter_set.h"

/* Why a count is not known. */
enum count_gap {
    GAP_NONE,
    GAP_NEVER_SCHEDULED,
    GAP_NEVER_STARTED,
    GAP_HIDDEN,
    GAP_UNREADABLE,
    GAP_UNSUPPORTED,
};

const char *count_gap_describe(enum count_gap gap);

/* Of a quantity over runs. Zeroed, there has been none. */
struct run_spread {
    uint64_t runs;
    double mean, least, most;
    double squares; /* of the distances from the mean */
};

void run_spread_add(struct run_spread *spread, double value);

/* The sample's standard deviation; NAN below two runs. */
double run_spread_deviation(const struct run_spread *spread);

struct count {
    const struct pmu_event *event;
    struct perf_event_attr attributes;
    const char *core;              /* the PMU of the one kind of core that it is about, or NULL */
    bool is_part;                  /* of the count for all kinds, which comes before it */
    bool lost_kernel;              /* see counter_lost_kernel() */
    bool is_machine_wide;          /* though the target may not be */
    struct run_spread value;       /* in the event's unit, over the runs in which it is known */
    enum count_gap gap;            /* of the last run in which it is not */
    bool is_scaled;                /* it is an estimate, from a part of the time */
    double enabled_ns, running_ns; /* summed over the runs in which it is known */
};

static inline bool count_is_known(const struct count *count)
{
    return count->value.runs;
}

/* Zeroed, it has no runs. It refers to the events and the machine, but not to the counters. */
struct counts {
    VECTOR(struct count) rows; /* in the order of the events */
    struct run_spread elapsed_ns;
    bool covers_idle; /* the counters were enabled on CPUs that had nothing to run, too */
};

void counts_deinit(struct counts *counts);

struct counted_period {
    uint64_t elapsed_ns;
    bool since_mark; /* otherwise since the start */
    bool is_hidden;  /* see "collect/counter_witness.h" */
};

/* Adds the set's readings as one more run. Every run must be of the same events. */
MUST_CHECK struct error *counts_add_run(struct counts *counts, const struct pmu_events *events,
                                        const struct counter_set *set, struct counted_period period);

/* The event's first row, which is its whole count. */
const struct count *counts_find(const struct counts *counts, const struct pmu_event *event);
