/* The steps of pacing_init(), in their order. Private to pacing*.c. */
#pragma once

#include "analysis/trace/pacing.h"

/* Chooses the process, and finds its submissions and their cadence. */
MUST_CHECK struct error *pacing_choose_process(struct pacing *pacing, const struct trace_scope *scope);

/* Chooses the basis, and lists the frames of the whole trace, without their parts. */
MUST_CHECK struct error *pacing_find_frames(struct pacing *pacing, const struct trace_scope *scope);

enum phase_kind {
    PHASE_RUNNING,
    PHASE_UNSPLIT,
    PHASE_QUEUED,
    PHASE_IDLE,
};

/* What the process had on the GPU until a time, since the phase before. The last one is idle and has no end. */
struct phase {
    uint64_t until_ns;
    enum phase_kind kind;
    const struct submission *next; /* the oldest that has not started, or is still to come; or NULL */
};

struct divider {
    const struct pacing *pacing;
    VECTOR(struct phase) phases;
    VECTOR(struct gpu_span) fence_waits; /* by thread, then by time */
};

MUST_CHECK struct error *divider_init(struct divider *divider, const struct pacing *pacing);
void divider_deinit(struct divider *divider);

/* Fills in the frame's parts and thread. */
void divider_divide(const struct divider *divider, struct paced_frame *frame);

/* Finds the culprit for the frame's part. */
void divider_blame(const struct divider *divider, struct late_frame *late);

/* How much of a range lies within the frame, before it was ready, while nothing was in flight. */
uint64_t divider_idle_ns(const struct divider *divider, const struct paced_frame *frame, struct time_range range);

/* Gives the late frames, which are in order of time, their sites. */
MUST_CHECK struct error *pacing_find_sites(struct pacing *pacing, const struct divider *divider);
