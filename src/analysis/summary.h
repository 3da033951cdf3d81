/*
 * What a profile holds, and how far its stacks and names can be trusted. Samples are counted, not weighed. Those of
 * blame and the derived ones restate others, so they count only under their own metric, unless there are no others.
 */
#pragma once

#include "analysis/lifetimes.h"

struct metric_summary {
    uint64_t samples;
    double total;
    double variance; /* of the total, for a metric of memory */
};

struct truncation_summary {
    uint64_t reason; /* an enum truncation, perhaps of a later release */
    uint32_t binary; /* where the walk stopped */
    uint64_t samples;
};

struct binary_summary {
    uint32_t binary;
    uint64_t samples;         /* with a frame in it */
    uint64_t self_samples;    /* whose innermost frame is in it */
    uint64_t unnamed_samples; /* with a frame in it that has no name */
};

/* Refers to its profile. A zeroed summary may be given to summary_deinit(). */
struct summary {
    const struct profile *profile;
    uint64_t samples, truncated_samples, exec_samples, exit_samples;
    uint64_t wait_samples;           /* those of `samples` that are waits */
    uint64_t unseen_waits;           /* those of them that were recorded without BPF, and never had a stack */
    uint64_t block_samples;          /* those of `samples` that are allocations */
    uint64_t largest_resident_bytes; /* of any one process */
    uint64_t kernel_walked_samples, frame_pointer_samples, call_record_samples;
    size_t processes, threads;                     /* that have samples */
    struct metric_summary *metrics;                /* one for each of the profile's */
    VECTOR(struct truncation_summary) truncations; /* most samples first */
    VECTOR(struct binary_summary) binaries;        /* those with samples, most first */
    struct lifetime_table lifetimes;
};

MUST_CHECK struct error *summary_init(struct summary *summary, const struct profile *profile);
void summary_deinit(struct summary *summary);

/* The samples that reached their thread's first frame. Unseen waits and those inside exec and exit had no walk. */
static inline uint64_t summary_complete_samples(const struct summary *summary)
{
    return summary->samples - summary->truncated_samples - summary->exec_samples - summary->exit_samples -
           summary->unseen_waits;
}

/* Whether waits were recorded without BPF, which alone sees who ends them. */
static inline bool summary_lacks_wakers(const struct summary *summary)
{
    return summary->profile->info.has_waits && summary->profile->info.collector == COLLECTOR_PERF;
}
