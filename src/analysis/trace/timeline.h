/* A trace as slices of time in rows, and arrows between them: what the page and Trace Event JSON both show. */
#pragma once

#include "analysis/trace/pacing.h"
#include "analysis/trace/scope.h"

enum {
    TIMELINE_MAX_LANES = 64
};

/* web/page/trace.js has these two too. The first kinds are those of enum task_state. */
enum slice_kind {
    SLICE_JOB_QUEUED = TASK_IS_STOPPED + 1, /* the detail of these four is a row of the timeline's jobs */
    SLICE_JOB_HANDED,
    SLICE_JOB_RUNNING,
    SLICE_JOB_IN_FLIGHT, /* handed over or running: which, is not known */
    SLICE_FENCE_WAIT,    /* the job that was waited for, plus 1; or 0 */
    SLICE_FLIP,
    SLICE_FREQUENCY,  /* MHz */
    SLICE_GAP,        /* how many events were lost, or 0 */
    SLICE_LATE_FRAME, /* a row of the timeline's late frames */
    SLICE_VBLANK,     /* its number. From here on, slices have no length. */
    SLICE_FRAGMENT,   /* enum gpu_lack */
    SLICE_EVENT,      /* 0 for one that nothing else shows; 1 for a submission, at which an arrow begins too */
    SLICE_KIND_COUNT
};

enum row_kind {
    ROW_LATE_FRAMES,
    ROW_VBLANKS, /* of a CRTC */
    ROW_FLIPS,   /* of a plane */
    ROW_FREQUENCY,
    ROW_RING_QUEUED,
    ROW_RING_HANDED,
    ROW_RING_RUNNING,
    ROW_RING_FRAGMENTS,
    ROW_CPU,
    ROW_CPU_EVENTS, /* those of interrupts, and of the idle task */
    ROW_CPU_GAPS,
    ROW_THREAD,
    ROW_THREAD_EVENTS,
    ROW_THREAD_FENCES,
};

struct timeline_slice {
    uint64_t start_ns, end_ns;
    uint64_t detail;                  /* for a thread's state, the CPU */
    uint32_t tid;                     /* or 0 */
    uint32_t first_event, last_event; /* NO_EVENT for a gap or a late frame */
    uint8_t kind;
};

/* Its slices are in order of time, and do not overlap: those that would are in further lanes, which follow it. */
struct timeline_row {
    uint32_t owner;      /* a tid, a CPU, a ring, a CRTC or a plane */
    uint32_t first, end; /* in the timeline's members */
    uint8_t kind, lane;
};

/* From the event that woke a thread or submitted a job, to the slice in which that ran. */
struct timeline_arrow {
    uint64_t event;
    uint32_t slice;
};

struct timeline_job {
    uint32_t ring;
    uint32_t first_slice, last_slice; /* its stages, which are neighbours */
    bool was_submitted, was_preempted;
};

struct timeline_late_frame {
    uint32_t slice;
    const struct late_frame *details; /* among the pacing's */
};

/* A zeroed one is empty. */
struct trace_timeline {
    struct pacing pacing; /* with the GPU's activity */
    VECTOR(struct timeline_slice) slices;
    VECTOR(uint32_t) members;             /* slices, by row. A thread that runs is in its own row and in a CPU's. */
    VECTOR(struct timeline_row) rows;     /* by kind, then by owner */
    VECTOR(struct timeline_arrow) arrows; /* by event */
    VECTOR(struct timeline_job) jobs;
    VECTOR(struct timeline_late_frame) late_frames; /* by time */
    uint64_t crowded_out;                           /* slices that found no lane */
    uint64_t inconsistencies;
};

/* Has the slices of the scope's threads that touch its range, whole. It must be deinitialised even on failure. */
MUST_CHECK struct error *trace_timeline_init(struct trace_timeline *timeline, const struct trace_scope *scope);
void trace_timeline_deinit(struct trace_timeline *timeline);

/* The scope of a view's times and threads. What it selects by frames or labels bears on the samples alone. */
MUST_CHECK struct error *timeline_scope_init(struct trace_scope *scope, const struct view *view);

const char *slice_kind_name(enum slice_kind kind);

/* What a job lacks, as the end of a sentence. */
const char *timeline_lack_words(enum gpu_lack lack);

/* Whether an event belongs to its thread's row, and not to its CPU's. */
static inline bool timeline_event_has_thread(const struct trace_event *event)
{
    return event->tid && !event->in_interrupt;
}
