/*
 * Turns switch records, forks and exits into waits and lives, for the perf collector. Records give a wait its length.
 * All else comes from a probe, which counts only if no record says that the thread has run since the wait began.
 *
 * Before the start, and while records are being lost, nothing is known. Afterwards each thread is in doubt until its
 * next record, or a probe, shows whether it has been waiting since.
 *
 * Events and probes are given in order of time. This makes no system calls.
 */
#pragma once

#include "collect/collector.h"
#include "collect/probe.h"

struct switch_tracker;

/* Where reports go. */
struct event_sink {
    event_handler *handle;
    void *context;
};

struct switch_settings {
    uint32_t period_ns; /* shorter waits are sampled */
    uint64_t seed;
    bool (*is_target)(uint32_t pid); /* asked when a thread that is not followed has a record */
};

MUST_CHECK struct error *switch_tracker_create(struct switch_settings settings, struct switch_tracker **ret);
void switch_tracker_destroy(struct switch_tracker *tracker);
DEFINE_CLEANUP(struct switch_tracker, switch_tracker_destroy)

/* Says that the thread's switches are recorded from `time_ns` on. Nothing changes if it is followed already. */
MUST_CHECK struct error *switch_tracker_follow(struct switch_tracker *tracker, uint32_t pid, uint32_t tid,
                                               uint64_t time_ns);

/* The same for a thread whose switches may not be. It is reported as alive, lest a lock that it holds seem abandoned.
 */
MUST_CHECK struct error *switch_tracker_note(struct switch_tracker *tracker, uint32_t pid, uint32_t tid,
                                             uint64_t time_ns);

/* Whether it is followed, or has lately ended. */
bool switch_tracker_knows(const struct switch_tracker *tracker, uint32_t tid);

/* Says that records are written from `time_ns` on. */
void switch_tracker_start(struct switch_tracker *tracker, uint64_t time_ns);

/* Takes any event, and passes none on. */
MUST_CHECK struct error *switch_tracker_handle(struct switch_tracker *tracker, const struct event *event,
                                               struct event_sink sink);

/* Every probe that was asked for must come back. */
MUST_CHECK struct error *switch_tracker_take_probe(struct switch_tracker *tracker, const struct probe *probe,
                                                   struct event_sink sink);

/* Asks for probes of the waits that have lasted longest without one, at a bounded rate. */
MUST_CHECK struct error *switch_tracker_choose_probes(struct switch_tracker *tracker, uint64_t now_ns);

/* Hands over the probes that have been asked for. */
struct probe *switch_tracker_requests(struct switch_tracker *tracker);

/* As collector_begin_survey(). It goes on until the probes that it asks for are back. */
MUST_CHECK struct error *switch_tracker_survey(struct switch_tracker *tracker, uint64_t now_ns, uint64_t least_ns,
                                               struct event_sink sink);
bool switch_tracker_is_surveying(const struct switch_tracker *tracker);

/* Ends the lives that began before `listed_ns` and are not among the sorted `tids`: their records have stopped. */
MUST_CHECK struct error *switch_tracker_keep_only(struct switch_tracker *tracker, const struct id_list *tids,
                                                  uint64_t listed_ns, struct event_sink sink);

/* The time during which records were lost, for each thread that was waiting as that began. */
uint64_t switch_tracker_lost_ns(const struct switch_tracker *tracker);
