/* What switch_tracker.c, which follows the records, shares with switch_probes.c, which looks into the waits. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "collect/switch_tracker.h"

enum phase {
    PHASE_IN_DOUBT, /* either running or waiting, and all the while since `since_ns` */
    PHASE_RUNNING,
    PHASE_BLOCKED,
    PHASE_RUNNABLE,
    PHASE_ENDED, /* or no target */
};

struct followed {
    uint32_t pid, tid, inner_tid;
    uint64_t born_ns;
    struct wait_clock clock;
    uint64_t allowance_ns;

    enum phase phase;
    uint64_t since_ns;
    uint32_t facts;
    uint64_t futex;
    bool reported; /* this wait has been, so it is too late for a stack */

    TAILQ_ENTRY(followed) link;
    bool is_candidate;
    bool is_probed;         /* a probe is out, perhaps for an earlier wait */
    bool survey_awaits;     /* that probe */
    bool unrecorded;        /* it may lack switch events on some CPU, so it stays in doubt */
    bool may_have_vanished; /* its exit may have been lost */
};

struct switch_tracker {
    struct switch_settings settings;
    uint64_t draws;
    struct map threads;                /* by tid */
    TAILQ_HEAD(, followed) candidates; /* for a probe, longest waiting first */
    struct probe *requests, **requests_end;
    uint64_t probes_paid_until_ns;
    size_t awaited_by_survey;

    unsigned gaps;        /* how many rings are losing records; the time before the start counts as one */
    uint64_t gap_edge_ns; /* when that last became, or ceased to be, none */
    uint64_t waiting_in_gap, lost_ns;
};

static inline void followed_withdraw_candidate(struct switch_tracker *tracker, struct followed *thread)
{
    if (thread->is_candidate)
        TAILQ_REMOVE(&tracker->candidates, thread, link);
    thread->is_candidate = false;
}

static inline bool followed_is_waiting(const struct followed *thread)
{
    return thread->phase == PHASE_BLOCKED || thread->phase == PHASE_RUNNABLE;
}

MUST_CHECK struct error *followed_report_life(const struct followed *thread, uint64_t time_ns, struct event_sink sink);

/* The thread's present wait up to `time_ns`, without a stack. */
struct event followed_wait_event(const struct followed *thread, uint64_t time_ns, uint64_t weight_ns);

/* `thread` may be NULL. It ran in order to exit, so if it seems to be waiting, nothing says for how long it did. */
MUST_CHECK struct error *followed_end_life(struct switch_tracker *tracker, struct followed *thread, uint64_t time_ns,
                                           struct event_sink sink);
