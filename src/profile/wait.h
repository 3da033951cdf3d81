/*
 * Time off the CPU. A wait is a sample of the metric "wait": its time is when it began, its weight is the time that it
 * stands for, and its innermost location gives its cause. Being blocked and then being runnable are two waits. The
 * numbers of every enum here are stored in profiles: add, never renumber.
 */
#pragma once

#include "base/compiler.h"

#define METRIC_CPU "cpu"
#define METRIC_WAIT "wait"
#define METRIC_WALL "wall"   /* has the samples that are marked SAMPLE_IN_WALL, beside any of its own */
#define METRIC_BLAME "blame" /* time that others waited for a lock, on the stack that released it */

enum wait_cause {
    CAUSE_OTHER = 0,
    CAUSE_CPU = 1, /* runnable, but not running */
    CAUSE_SLEEP = 2,
    CAUSE_LOCK = 3,
    CAUSE_CONDITION = 4, /* also semaphores, barriers and parked threads: nobody holds these */
    CAUSE_CHILD = 5,     /* a join or a wait */
    CAUSE_DISK = 6,
    CAUSE_NETWORK = 7,
    CAUSE_PIPE = 8,
    CAUSE_POLL = 9,
    CAUSE_FAULT = 10,
    CAUSE_STOPPED = 11,
    CAUSE_COUNT
};

enum subject_kind {
    SUBJECT_NONE = 0,
    SUBJECT_FILE = 1,
    SUBJECT_SOCKET = 2,
    SUBJECT_PIPE = 3,
    SUBJECT_MUTEX = 4,
    SUBJECT_RWLOCK = 5,
    SUBJECT_KERNEL_LOCK = 6,
    SUBJECT_FUTEX = 7, /* one that is not known to be a lock */
};

/* What was waited for. */
struct profile_subject {
    uint64_t address; /* of a lock or futex, in its process or in the kernel; otherwise 0 */
    uint32_t pid;     /* that process; otherwise 0 */
    uint32_t kind;
    uint32_t name;   /* string: a path, a socket's ends, or the mangled symbol that holds a lock; may be empty */
    uint32_t offset; /* of the lock within that symbol */
};

enum wait_flag {
    WAIT_BEGAN_EARLIER = 1 << 0,  /* than the recording */
    WAIT_UNFINISHED = 1 << 1,     /* it was last seen going on */
    WAIT_PREEMPTED = 1 << 2,      /* runnable because it lost the CPU or yielded, not because it was woken or created */
    WAIT_INTERRUPT_WOKE = 1 << 3, /* a timer or a device ended it, and no thread */
    WAIT_UNTIMED = 1 << 4,        /* known to have no timeout */
    WAIT_OWNER_DEAD = 1 << 5,     /* the lock belongs to `owner_tid`, by its process's own numbering, which is gone */
    WAIT_WITH_RUNNABLE = 1 << 6,  /* the wake-up was not seen, so it includes the time from then until it ran */
};

/* What a sample of "wait" or "blame" has beside its stack. One of "blame" has only a subject. */
struct profile_wait {
    uint64_t length_ns; /* within the recording; a sampled wait weighs more than this */
    uint32_t subject;
    uint32_t waker_thread, waker_stack; /* of the thread that ended it */
    uint32_t owner_tid;                 /* while unfinished: the lock's holder or the thread being joined, if certain */
    uint32_t flags;
};

/* How many waits a sample of this weight stands for. */
static inline double wait_count(const struct profile_wait *wait, double weight)
{
    return wait->length_ns ? weight / (double)wait->length_ns : 1;
}

/* A stable identifier, such as "lock". One from a later release reads as "other". */
const char *wait_cause_name(enum wait_cause cause);

/* The name of the frame that stands for a cause, such as "[wait:lock]". */
const char *wait_cause_frame(enum wait_cause cause);

struct time_range {
    uint64_t from_ns, until_ns; /* the first is inside it, and the second is not */
};

#define ALL_TIME ((struct time_range){0, UINT64_MAX})

/*
 * Cuts a wait, and its sample's time and weight, down to what a recording of that range alone would have seen. It
 * stands for as many waits as before. False if it lies outside. What has no length is inside or outside as a whole.
 */
bool wait_clip(struct profile_wait *wait, uint64_t *start_ns, double *weight, struct time_range range);
