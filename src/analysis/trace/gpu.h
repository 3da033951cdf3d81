/* A trace's GPU jobs, each counted once whichever drivers report it, and what the display did meanwhile. */
#pragma once

#include "analysis/trace/scheduling.h"

struct gpu_ring {
    char *name, *device; /* the second is "" if it is not known */
};

/* One whose submission, hand-over and end were all seen. Its times are in this order. */
struct gpu_job {
    uint64_t submitted_ns, handed_ns;
    uint64_t started_ns; /* inferred: no earlier than the end of the job before it on its ring */
    uint64_t ended_ns;
    uint32_t ring, tid; /* the thread that submitted it */
    uint32_t submit_event, hand_event, end_event;
    bool is_split; /* false if its start is not known, so that `started_ns` is only the earliest that it could be */
    bool was_preempted;
};

enum gpu_lack {
    GPU_LACKS_SUBMISSION, /* as do the jobs that the kernel makes for itself */
    GPU_LACKS_HAND_OVER,
    GPU_LACKS_END,
    GPU_LACKS_CONTINUITY, /* it touches a gap, or its events are out of order, or its end may be another job's */
    GPU_LACK_COUNT
};

/* One of which a part was not seen. It has a place on the timeline, and no duration. */
struct gpu_fragment {
    uint32_t ring, event; /* the first that was seen of it */
    enum gpu_lack lack;
    bool was_submitted; /* by that event */
};

struct gpu_mark {
    uint64_t time_ns;
    uint64_t value; /* a vertical blank's number, or a frequency in MHz */
    uint32_t unit;  /* its CRTC, plane or device */
    uint32_t event;
};

/* A flip from its request to its completion, or a thread's wait for a fence. */
struct gpu_span {
    uint64_t start_ns, end_ns;
    uint32_t tid, first_event, last_event;
    uint32_t job;        /* that was waited for, or NO_EVENT */
    uint32_t unit;       /* a flip's plane */
    bool follows_broken; /* a flip of its plane may have been missed since the one before */
};

typedef VECTOR(struct gpu_job) gpu_job_vector;

/* A zeroed one is empty. Its vectors are in order of time; the jobs by ring first. */
struct gpu_activity {
    VECTOR(struct gpu_ring) rings;
    gpu_job_vector jobs;
    gpu_job_vector ownerless; /* the fragments that lack only a submission, for which the hand-over stands in */
    VECTOR(struct gpu_fragment) fragments;
    VECTOR(struct gpu_mark) vblanks, frequencies;
    VECTOR(struct gpu_span) flips, fence_waits;
    uint64_t broken_flips, broken_waits; /* with one end unseen, or across a gap */
    VECTOR(struct time_range) gaps;      /* those of all CPUs, joined */
};

/* The profile has a trace. `activity` must be deinitialised even on failure. */
MUST_CHECK struct error *gpu_activity_init(struct gpu_activity *activity, const struct profile *profile);
void gpu_activity_deinit(struct gpu_activity *activity);

/* How much of a range lies in gaps. */
uint64_t gpu_gap_ns(const struct gpu_activity *activity, struct time_range range);

/* Whether events may be missing from `from_ns` to `to_ns`, inclusive. */
bool gpu_has_gap(const struct gpu_activity *activity, uint64_t from_ns, uint64_t to_ns);
