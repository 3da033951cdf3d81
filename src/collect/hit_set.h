/* The open events of a "collect/event_list.h". With BPF each runs a program; without it, they write samples. */
#pragma once

#include "base/cursor.h"
#include "collect/collector.h"
#include "collect/perf_event.h"

struct hit_set;
struct perf_set;

/* With BPF, which is if `perf` has a sampler, this attaches to all. Both arguments must outlive the set. */
MUST_CHECK struct error *hit_set_create(const struct collector_settings *settings, const struct perf_set *perf,
                                        struct hit_set **ret);
void hit_set_destroy(struct hit_set *set);
DEFINE_CLEANUP(struct hit_set, hit_set_destroy)

/* Without BPF: opens each event on each CPU, to write to the RING_OF_HITS there. */
MUST_CHECK struct error *hit_set_open(struct hit_set *set, struct perf_target target);

void hit_set_enable(struct hit_set *set, bool enabled);

/* With BPF, the hits of any process for which the kernel ran no program. Without it, those that found a ring full. */
uint64_t hit_set_lost(const struct hit_set *set);

/* These two are for the records of a RING_OF_HITS, as in "collect/perf_record.h". */
uint64_t hit_set_record_time_ns(struct cursor record);
bool hit_set_decode(const struct hit_set *set, struct cursor record, struct event *ret);
