/*
 * The part of a trace that a selection asks about. It chooses what is reported: an analysis still reads all events,
 * since those of other threads and of earlier times explain the chosen ones.
 */
#pragma once

#include "analysis/view.h"
#include "profile/trace.h"

/* Refers to its profile, which must outlive it. */
struct trace_scope {
    const struct profile *profile;
    const struct trace *trace;
    struct time_range range; /* within the recording */
    size_t first, end;       /* the rows of the events in that range */
    bool *tasks;             /* for each of the trace's, whether it is chosen; NULL if all threads are */
    uint32_t unnamed_tid;    /* chosen by its id, whether or not it is among the tasks; or 0 */
};

/* All of a profile's trace. It needs no deinitialising. */
struct trace_scope trace_scope_of_all(const struct profile *profile);

/* The profile has a trace. Fails for a selection by frames or labels, which events do not have. */
MUST_CHECK struct error *trace_scope_init(struct trace_scope *scope, const struct profile *profile,
                                          const struct selection *selection);
void trace_scope_deinit(struct trace_scope *scope);

bool trace_scope_keeps(const struct trace_scope *scope, uint32_t tid);

static inline bool trace_scope_has_time(const struct trace_scope *scope, uint64_t time_ns)
{
    return time_ns >= scope->range.from_ns && time_ns < scope->range.until_ns;
}

/* A thread whose process is not known counts as a process of its own. */
uint32_t trace_process_of(const struct trace *trace, uint32_t tid);

/* "" if it is not known. A process has the name of its first thread, or else that of this one. */
struct text trace_thread_name(const struct profile *profile, uint32_t tid);
struct text trace_process_name(const struct profile *profile, uint32_t tid);

/* What is missing within a range. */
struct trace_losses {
    uint64_t gaps, lost_events;
    uint64_t uncounted_gaps; /* those that do not say how many events they hide */
    uint64_t blind_ns;       /* while at least one CPU had a gap */
};

struct trace_losses trace_losses_in(const struct trace *trace, struct time_range range);
