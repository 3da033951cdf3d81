/* Sums of waits by a key. A group may be part of one in another table, which is its parent. */
#pragma once

#include "analysis/timeline.h"

/* A table uses the fields that it needs, and leaves the others 0. */
struct wait_key {
    uint32_t parent; /* that group's id */
    uint32_t role, site, subject;
    uint32_t state; /* an enum wait_cause, or an enum thread_state */
};

struct wait_group {
    struct wait_key key;
    uint32_t id;      /* its row until the table is sorted */
    uint32_t threads; /* right if waits were added a task at a time */
    uint32_t last_task;
    bool estimated; /* some of its waits were sampled */
    double weight, waits;
    uint64_t longest_ns;
};

/* A zeroed table is empty. */
struct wait_groups {
    VECTOR(struct wait_group) rows;
    struct index index;
};

struct wait_group_list {
    const struct wait_group *items;
    size_t count;
};

/* Adds the selected part of a span. A new group's `last_task` is NO_TASK. */
void wait_group_add_span(struct wait_group *group, const struct span *span);

void wait_groups_deinit(struct wait_groups *groups);

/* The group with this key, added if it is new, and valid until the next one is. NULL when memory runs out. */
MUST_CHECK struct wait_group *wait_groups_get(struct wait_groups *groups, struct wait_key key);

/* Adds a span to that group, and returns it likewise. */
MUST_CHECK struct wait_group *wait_groups_add_span(struct wait_groups *groups, struct wait_key key,
                                                   const struct span *span);

/* Adds only weight. */
MUST_CHECK struct wait_group *wait_groups_add_weight(struct wait_groups *groups, struct wait_key key, double weight);

/* By parent, then heaviest first. Nothing may be added afterwards. */
void wait_groups_sort(struct wait_groups *groups);

/* The groups of a sorted table that have this parent. */
struct wait_group_list wait_groups_of(const struct wait_groups *groups, uint32_t parent);

/* The weight of a list from an item on. */
double wait_group_list_weight(struct wait_group_list list, size_t first);
