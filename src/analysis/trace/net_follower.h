/* Follows packets through a trace, and gathers the times of their stages by device. Private to this folder. */
#pragma once

#include "analysis/trace/gap_sweep.h"
#include "analysis/trace/net_polls.h"
#include "analysis/trace/netdev.h"
#include "base/map.h"

struct device {
    struct net_device row;
    VECTOR(struct latency) stages[STAGE_COUNT];
};

struct follower {
    struct netdev_table *table;
    const struct trace_scope *scope;
    struct gap_sweep gaps;
    struct map devices, packets; /* by name, and by address */
    struct net_polls polls;
    bool sees_starts;

    const struct trace_event *event; /* the present one */
    const struct trace_type *type;
    struct text record;
};

/* Fills `devices` and `packets` with values for the caller to free, and the table's `absent` and `reused_count`. */
MUST_CHECK struct error *net_follow_events(struct follower *follower);
