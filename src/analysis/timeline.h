/*
 * What each thread did and when, on which all the analyses of waits stand. It holds the whole profile and marks what
 * is selected: a selection chooses which waits are explained, and must not hide their explanations.
 */
#pragma once

#include "analysis/sites.h"

#define NO_TASK UINT32_MAX

/* One wait. */
struct span {
    uint64_t start_ns, end_ns;
    uint64_t selected_ns; /* the length of the part that is selected */
    double weight;        /* of that part; 0 if none is */
    const struct profile_wait *wait;
    uint32_t task, waker;   /* NO_TASK unless a thread ended it */
    uint32_t thread, stack; /* of the profile */
    uint32_t role, site;
    uint32_t subject; /* 0 also for a lock whose waiters sleep on words of their own, as in Go */
    uint32_t waker_role;
    uint32_t retries; /* if it timed out and was tried again until a thread ended it: how many spans later that was */
    enum wait_cause cause;
    bool sampled; /* it stands for others as well */
};

/* One sample of CPU time. */
struct tick {
    uint64_t time_ns;
    uint32_t task, stack;
};

/* A pair of process and thread ids, under whatever names. */
struct task {
    uint32_t pid, tid;
    uint32_t thread; /* of the profile: the one that has its latest names */
    const struct span *spans;
    const struct span *last_idle; /* the last that is not for a CPU or a lock; or NULL */
    const struct span *standing;  /* the one that it was in when it was last seen, or killed; or NULL */
    const struct tick *ticks;
    size_t span_count, tick_count;
    uint64_t first_ns, last_ns; /* when it was seen; the first is UINT64_MAX if it only ever woke others */
    double selected;            /* the weight of its samples that are */
};

/* Refers to its profile, which must outlive it. A zeroed timeline may be given to timeline_deinit(). */
struct timeline {
    const struct profile *profile;
    struct view *view; /* has frames, names, a unit and a range, but no stacks */
    struct sites sites;
    VECTOR(struct task) tasks;
    VECTOR(struct span) spans; /* by task, then by time */
    VECTOR(struct tick) ticks; /* likewise */
    uint32_t *thread_tasks;    /* for each thread of the profile */
    uint32_t *thread_roles;    /* likewise */
    bool has_details;          /* waits have lengths and times; false for folded stacks */
    bool has_wakers;

    /* Of what is selected. */
    double running, waiting[CAUSE_COUNT];
    double sampled; /* the part of `waiting` that is an estimate */
    size_t selected_tasks;
    uint64_t duration_ns;
    double scale; /* the most time of any one thread, by which to judge what is little */
};

/* Fails on a profile that has no waits recorded, and as view_create() does. */
MUST_CHECK struct error *timeline_init(struct timeline *timeline, const struct profile *profile,
                                       const struct selection *selection);
void timeline_deinit(struct timeline *timeline);

/* A role is what threads of one kind have in common: their name without its number, or else their first function. */
static inline struct text timeline_role_name(const struct timeline *timeline, uint32_t role)
{
    return timeline->view->names->strings.items[role];
}

/* How many waits the selected part of a span stands for. */
static inline double span_count(const struct span *span)
{
    return span->selected_ns ? span->weight / (double)span->selected_ns : span->weight != 0;
}

/* The task's last wait that began at or before that time, or NULL. */
const struct span *task_span_before(const struct task *task, uint64_t time_ns);

/* How many of the task's CPU samples are earlier than that time. */
size_t task_ticks_before(const struct task *task, uint64_t time_ns);
