/*
 * The frames in a process's submissions. No event marks a frame, but a program submits most of one's work in a burst.
 * The pause that ends a burst is taken to be the shortest at which the heavy bursts come at regular intervals.
 */
#pragma once

#include "analysis/trace/refresh.h"

struct submission {
    uint64_t time_ns;
    uint64_t weight;           /* its time on the GPU; 1 if the trace has only submissions */
    const struct gpu_job *job; /* NULL in that case */
    uint32_t tid;
};

typedef VECTOR(struct submission) submission_vector;

struct burst {
    uint64_t first_ns, last_ns; /* its submissions */
    uint64_t ready_ns;          /* the end of its jobs; or the last submission, if there are only those */
    uint64_t weight;
    uint32_t count, tid;
};

/* A zeroed one is empty, as is that of submissions without a rhythm. */
struct cadence {
    VECTOR(struct burst) bursts; /* one for each frame */
    uint64_t pause_ns, usual_ns; /* the second is the median from the start of one to that of the next */
    double regularity;           /* the share of those intervals that are usual, or whole refreshes */
    size_t regular_count;
    unsigned cycle;                /* the bursts repeat in groups of so many, each of which may be one frame; or 0 */
    const struct display *display; /* with which they keep step, or NULL */
};

/* The submissions are in order of time. `cadence` must be deinitialised even on failure. */
MUST_CHECK struct error *cadence_init(struct cadence *cadence, const submission_vector *submissions,
                                      const struct gpu_activity *activity, const struct displays *displays);
void cadence_deinit(struct cadence *cadence);
