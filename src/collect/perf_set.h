/* A collector's perf events: one of each role on every CPU for each target, and the rings that they write to. */
#pragma once

#include "base/descriptors.h"
#include "collect/perf_event.h"
#include "collect/ring_set.h"

#define LEAST_SWITCH_RING_BYTES (16 * KIB)

/* A zeroed one is empty. Its owner fills in the first six members. */
struct perf_set {
    struct cpu_list online;
    struct bpf_sampler *sampler; /* to run at each tick in place of writing a sample, or NULL */
    struct perf_event_attr attributes[RING_ROLE_COUNT];
    bool enabled[RING_ROLE_COUNT];
    bool news_can_wait; /* the side band wakes its reader only when it is filling */
    bool sees_own_faults;

    struct descriptors ring_owners[RING_ROLE_COUNT]; /* by CPU */
    struct descriptors events[RING_ROLE_COUNT];
};

void perf_set_deinit(struct perf_set *set);

/* Adds one for each CPU. They shrink to fit the limits on locked memory. */
MUST_CHECK struct error *perf_set_add_rings(struct perf_set *set, struct ring_set *rings, enum ring_role role,
                                            size_t data_bytes);

MUST_CHECK struct error *perf_set_open(struct perf_set *set, enum ring_role role, struct perf_target target);

/* The same, but on all CPUs or none, and only if that leaves some descriptors free. */
MUST_CHECK struct error *perf_set_open_if_room(struct perf_set *set, enum ring_role role, struct perf_target target);

/* Also holds for events that are opened later. */
void perf_set_enable(struct perf_set *set, enum ring_role role, bool enabled);

/* Asks the events. A ring reports its losses only with its next record, which never comes at the end of a recording. */
uint64_t perf_set_lost(const struct perf_set *set, enum ring_role role);
