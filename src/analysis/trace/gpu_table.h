/* The sums of `report --table gpu`. A job belongs to the range of time in which it was submitted. */
#pragma once

#include "analysis/trace/gpu_owner.h"

/* One process's jobs on one ring. */
struct gpu_row {
    uint32_t ring;
    struct gpu_owner owner;
    uint64_t jobs, preempted_jobs;
    struct spread queued, running; /* of the jobs that are split */
    uint64_t unsplit_ns;           /* from submission to end, of the others */
};

/* Of all processes, whichever are selected. */
struct gpu_ring_row {
    uint64_t jobs, ownerless_jobs;
    uint64_t busy_ns; /* in which one of those had been handed over and had not ended */
    uint64_t fragments[GPU_LACK_COUNT], all_fragments;
    bool is_busier; /* fragments outside the gaps are many enough to make `busy_ns` too low */
};

struct gpu_wait_row {
    uint32_t tid;
    struct spread waits;
};

struct gpu_frequency_row {
    uint64_t mhz, time_ns;
};

struct gpu_table {
    const struct profile *profile;
    struct gpu_activity activity;
    uint64_t seen_ns;                             /* the selected time, less the gaps */
    VECTOR(struct gpu_row) rows;                  /* longest running first */
    struct gpu_ring_row *rings;                   /* for each of the activity's */
    VECTOR(struct gpu_wait_row) waits;            /* longest total first */
    VECTOR(struct gpu_frequency_row) frequencies; /* lowest first */
    uint64_t frequency_changes;
};

/* `table` must be deinitialised even on failure. */
MUST_CHECK struct error *gpu_table_init(struct gpu_table *table, const struct trace_scope *scope);
void gpu_table_deinit(struct gpu_table *table);
