/* What ran where, and what each thread was doing, from the scheduler's events. Nothing spans a gap of the trace. */
#pragma once

#include "profile/trace.h"

#define NO_EVENT UINT32_MAX

enum task_state {
    TASK_IS_RUNNING,
    TASK_IS_WOKEN,     /* runnable since a wake-up */
    TASK_IS_PREEMPTED, /* runnable since it lost the CPU */
    TASK_IS_SLEEPING,
    TASK_IS_UNINTERRUPTIBLE,
    TASK_IS_STOPPED,
};

/* Time that a thread spent in one state, with both ends seen. Where a thread has none, its state is not known. */
struct stretch {
    uint64_t start_ns, end_ns;
    uint32_t tid;
    uint32_t first_event, last_event; /* rows of the trace's */
    uint16_t cpu;                     /* on which it ran, or was going to */
    uint8_t state;
};

struct cpu_wakeup {
    uint64_t time_ns;
    uint32_t waker_tid; /* 0 for an interrupt */
    uint32_t event;
    uint32_t stretch; /* the woken thread's next on a CPU, or NO_EVENT */
    uint32_t tid;
};

/* A zeroed one is empty. */
struct scheduling {
    VECTOR(struct stretch) stretches;  /* by tid, then by time; the idle tasks have none */
    VECTOR(uint32_t) running;          /* the stretches on a CPU, by CPU and then by time */
    VECTOR(struct cpu_wakeup) wakeups; /* by time */
    uint64_t inconsistencies;          /* events that contradicted earlier ones, so that a stretch was left out */
    bool is_partial; /* the trace says so, or looks it; only the threads that it was kept to have stretches */
};

/* Stays empty if sched_switch was not recorded. */
MUST_CHECK struct error *scheduling_init(struct scheduling *scheduling, const struct trace *trace);
void scheduling_deinit(struct scheduling *scheduling);

/* A thread's stretches that overlap a range. */
const struct stretch *scheduling_find(const struct scheduling *scheduling, uint32_t tid, struct time_range range,
                                      size_t *count_ret);

/* How many of the running stretches are on earlier CPUs, or begin on this one before the time. */
size_t scheduling_count_running_before(const struct scheduling *scheduling, uint32_t cpu, uint64_t time_ns);
