/*
 * The name and the process of each thread in a trace, by its id in the initial PID namespace. /proc gives those that
 * are there already. The kernel's word of births and renamings gives the rest, however briefly they live.
 */
#pragma once

#include "base/map.h"
#include "collect/tracefs.h"
#include "process/proc.h"
#include "profile/trace.h"

/* Zeroed but for the first two, it is empty. */
struct trace_tasks {
    bool can_ask_proc; /* dwell is in the initial PID namespace */
    uint32_t own_pid;  /* dwell's */
    uint32_t losses;   /* counted by the caller: news may have been among the lost events */
    bool misses_news;  /* a filter hides some, so any name may be out of date, and none is passed on */
    struct map by_tid;
    VECTOR(struct traced_task *) changed;
    VECTOR(struct task_news) news;
};

void trace_tasks_deinit(struct trace_tasks *tasks);

/* Whether trace_tasks_hear() needs the events of this tracepoint. */
bool trace_tasks_learn_from(const struct tracepoint *point);

MUST_CHECK struct error *trace_tasks_set(struct trace_tasks *tasks, uint32_t tid, uint32_t pid, struct text name);

/* Asks /proc about a thread that is not known, or not since the last loss. The result is 0 if nothing tells it. */
MUST_CHECK struct error *trace_tasks_find_process(struct trace_tasks *tasks, uint32_t tid, uint32_t *ret);

/* Notes an event that the thread `tid` made. Events may come out of order. */
MUST_CHECK struct error *trace_tasks_hear(struct trace_tasks *tasks, const struct trace_type *type, uint32_t tid,
                                          uint64_t time_ns, struct text record);

/* Acts on the events before `settled_ns`, and gives the profile's trace what has changed since the last call. */
MUST_CHECK struct error *trace_tasks_pass_on(struct trace_tasks *tasks, uint64_t settled_ns, struct profile *profile);
