/*
 * One process's frames, and what filled the late ones. The time from the end of one frame to the end of the next is
 * divided into parts that add up to it, and a late frame's cause is the part that grew most beyond its usual length.
 */
#pragma once

#include "analysis/sites.h"
#include "analysis/trace/cadence.h"

/* What ends a frame. */
enum pacing_basis {
    PACING_UNKNOWN,
    PACING_FLIPS,
    PACING_VBLANKS,     /* the first after its jobs have ended, for a process that keeps step with a display */
    PACING_JOBS,        /* the end of its jobs */
    PACING_SUBMISSIONS, /* its last submission, where jobs cannot be followed */
};

/* Where several hold at once, the time goes to the first. */
enum pacing_part {
    PART_RUNNING,
    PART_UNSPLIT,       /* a job was in flight whose start is not known */
    PART_QUEUED_BEHIND, /* while another's job ran on the ring */
    PART_QUEUED_ALONE,
    PART_THREAD_IN_FENCE, /* these five while nothing was in flight: the state of the thread that submits next */
    PART_THREAD_RUNNING,
    PART_THREAD_RUNNABLE,
    PART_THREAD_BLOCKED,
    PART_THREAD_UNKNOWN,
    PART_DISPLAY, /* the frame was ready */
    PART_COUNT
};

enum pacing_cause {
    LATE_FOR_UNKNOWN,
    LATE_RAN_LONG,
    LATE_QUEUED,
    LATE_SUBMITTED,
    LATE_NOT_SCHEDULED,
    LATE_FLIP,
    LATE_CAUSE_COUNT
};

struct paced_frame {
    uint64_t from_ns, ready_ns, until_ns;
    uint64_t parts_ns[PART_COUNT];
    uint64_t submission_interval_ns; /* since the frame before; 0 with PACING_FLIPS */
    uint32_t refreshes;              /* with PACING_VBLANKS */
    uint32_t tid;
    bool is_late;
};

struct late_frame {
    const struct paced_frame *frame;
    enum pacing_cause cause;
    enum pacing_part part; /* that grew most within the cause */

    /* The thread that most held the ring or the CPU, or that ended the longest block; 0 for the kernel. */
    bool has_culprit;
    uint32_t culprit_tid;
    uint64_t culprit_ns;
    uint32_t site; /* in which its thread spent most of that part; 0 if that is not known */
};

struct pacing_process {
    struct gpu_owner owner;
    uint64_t gpu_ns, submissions;
};

struct pacing {
    const struct profile *profile;
    struct gpu_activity activity;
    struct scheduling scheduling;
    struct displays displays;
    VECTOR(struct pacing_process) processes; /* the selected ones that submit, busiest first */

    enum pacing_basis basis;
    struct gpu_owner owner; /* without a name if there is none */
    submission_vector submissions;
    struct cadence cadence;
    uint32_t plane; /* with PACING_FLIPS */

    /* The usual is that of the whole trace; the rest is of the selected time. */
    VECTOR(struct paced_frame) frames;
    uint64_t usual_ns, usual_parts_ns[PART_COUNT]; /* medians; the second of the frames that were not late */
    uint32_t usual_refreshes;
    struct spread intervals;
    VECTOR(struct late_frame) late; /* longest first */
    uint64_t unknown_frames;        /* intervals that were not measured, since events are missing */
    uint64_t doubled_frames;        /* ready within the same refresh as the one before */

    struct view *view; /* NULL without samples */
    struct sites sites;
};

/* `pacing` must be deinitialised even on failure. */
MUST_CHECK struct error *pacing_init(struct pacing *pacing, const struct trace_scope *scope);
void pacing_deinit(struct pacing *pacing);

/* Whether the frames rest on a rhythm that is weak, or that may be of their parts. */
bool pacing_is_doubtful(const struct pacing *pacing);

static inline uint64_t paced_frame_ns(const struct paced_frame *frame)
{
    return frame->until_ns - frame->from_ns;
}
