/* Perf events that count and take no samples, opened on every thread or CPU of a target. */
#pragma once

#include "pmu/event.h"
#include "process/proc.h"

/* With none of these, it is the whole machine. */
struct counter_target {
    bool has_thread;                 /* one thread, and all that it starts */
    pid_t thread;                    /* 0 for the caller */
    bool starts_at_exec;             /* its counters start by themselves */
    const struct id_list *processes; /* every thread of these, and all that they start */
    const int *cgroup_fd;
};

/* Summed over the threads or CPUs. */
struct counter_reading {
    uint64_t value;
    uint64_t enabled_ns; /* how long there was something to count: on a hybrid machine, on the counter's kind of core */
    uint64_t running_ns; /* how much of that it was on the PMU */
    bool failed;
};

/* An event on one PMU. */
struct counter {
    const struct pmu_event *event;
    const struct pmu_counter *source;
    struct perf_event_attr attributes; /* as the kernel took them */
    const struct pmu *core;            /* on a hybrid machine, the kind of core that it keeps to; or NULL */
    bool is_unsupported;               /* by that kind of core */
    struct counter_reading reading;    /* since the start */
    struct counter_reading mark;       /* the reading at the last counter_set_mark() */
};

/* What one read() returns: a group on one thread or CPU. */
struct open_group {
    int fd;
    bool starts_at_exec;
    size_t first, count;    /* of the set's counters; those that are unsupported are not in it */
    const struct pmu *core; /* with no counters, it is a clock of the time on one CPU of this kind */
};

/* Zeroed, it is empty. */
struct counter_set {
    VECTOR(struct counter) counters; /* in the same order whenever the same events are opened */
    VECTOR(struct open_group) groups;
    VECTOR(int) fds;
    bool is_per_cpu;
    bool may_lack_threads; /* they kept starting while it was opened */
};

/* Nothing counts yet. The machine and the events must outlive the set, which is to be deinitialised even on failure. */
MUST_CHECK struct error *counter_set_open(struct counter_set *set, struct pmu_machine *machine,
                                          const struct pmu_events *events, const struct counter_target *target);
void counter_set_deinit(struct counter_set *set);

void counter_set_start(const struct counter_set *set);
void counter_set_stop(const struct counter_set *set);

/* Brings each counter's reading up to date. */
MUST_CHECK struct error *counter_set_read(struct counter_set *set);
void counter_set_mark(struct counter_set *set);

/* Whether it leaves the kernel out for lack of privileges, though the event did not ask for that. */
bool counter_lost_kernel(const struct counter *counter);
