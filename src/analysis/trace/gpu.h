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
};

/* One of which a part was not seen. It has a place on the timeline, and no duration. */
struct gpu_fragment {
    uint32_t ring, event;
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
    uint32_t job; /* that was waited for, or NO_EVENT */
};

/* A zeroed one is empty. Its vectors are in order of time; the jobs by ring first. */
struct gpu_activity {
    VECTOR(struct gpu_ring) rings;
    VECTOR(struct gpu_job) jobs;
    VECTOR(struct gpu_fragment) fragments;
    VECTOR(struct gpu_mark) vblanks, frequencies;
    VECTOR(struct gpu_span) flips, fence_waits;
};

MUST_CHECK struct error *gpu_activity_init(struct gpu_activity *activity, const struct trace *trace);
void gpu_activity_deinit(struct gpu_activity *activity);
