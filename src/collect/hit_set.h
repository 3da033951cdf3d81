/* The open events of a "collect/event_list.h". With BPF each runs a program; without it, they write samples. */
#pragma once

#include "base/cursor.h"
#include "collect/collector.h"
#include "collect/perf_event.h"

struct hit_set;
struct perf_set;

/*
 * With BPF, which is if `perf` has a sampler, this attaches to the tracepoints. Without it, `ring_bytes` is the size of
 * a RING_OF_HITS. The first two arguments must outlive the set.
 */
MUST_CHECK struct error *hit_set_create(const struct collector_settings *settings, const struct perf_set *perf,
                                        size_t ring_bytes, struct hit_set **ret);
void hit_set_destroy(struct hit_set *set);
DEFINE_CLEANUP(struct hit_set, hit_set_destroy)

/* Opens the other events on each CPU that has them. With BPF the target is the machine, and the side band is ready. */
MUST_CHECK struct error *hit_set_open(struct hit_set *set, struct perf_target target);

void hit_set_enable(struct hit_set *set, bool enabled);

/* With BPF, the hits of any process for which the kernel ran no program. Without it, those that found a ring full. */
uint64_t hit_set_lost(const struct hit_set *set);

/* Fills in one for each listed event. They are 0 unless it needs a counter. */
void hit_set_read_times(struct hit_set *set, struct hit_times *times);

/* For the records of a RING_OF_HITS, as in "collect/perf_record.h". */
bool hit_set_decode(const struct hit_set *set, struct cursor record, struct event *ret);
