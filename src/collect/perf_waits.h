/* The perf collector's waits: joins the switch records in its rings with probes, and finds the threads to follow. */
#pragma once

#include "collect/ring_set.h"

struct perf_waits;

/* `python` is borrowed. */
MUST_CHECK struct error *perf_waits_create(const struct collector_settings *settings, int64_t clock_offset_ns,
                                           const struct python_directory *python, struct perf_waits **ret);
void perf_waits_destroy(struct perf_waits *waits);
DEFINE_CLEANUP(struct perf_waits, perf_waits_destroy)

/* With SAMPLE_FOLLOWED, says that the thread now has its switch events. */
MUST_CHECK struct error *perf_waits_follow(struct perf_waits *waits, uint32_t pid, uint32_t tid);

/* After that, finds the process's threads that have none: descriptors ran out, or they began in the meantime. */
MUST_CHECK struct error *perf_waits_note_others(struct perf_waits *waits, uint32_t pid);

/* Otherwise, finds the threads of the machine or the cgroup, whose forks and exits are announced by now. */
MUST_CHECK struct error *perf_waits_follow_scope(struct perf_waits *waits);

/* Says that the switch events have been enabled. */
void perf_waits_start(struct perf_waits *waits);

/* No record wakes the reader, which would slow the target. This is how long it may sleep and still catch long waits. */
uint64_t perf_waits_patience_ns(const struct perf_waits *waits);

/* As the collector's functions of these names. */
MUST_CHECK struct error *perf_waits_drain(struct perf_waits *waits, struct ring_set *rings, event_handler *handle,
                                          void *context);
void perf_waits_begin_survey(struct perf_waits *waits, uint64_t least_ns);
bool perf_waits_is_surveying(const struct perf_waits *waits);

uint64_t perf_waits_lost_ns(const struct perf_waits *waits);
