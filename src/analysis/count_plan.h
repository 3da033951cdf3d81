/* Chooses what `stat` counts: the events asked for, or those of the usual ones that work here, and top-down's. */
#pragma once

#include "analysis/counts.h"
#include "analysis/topdown.h"
#include "base/warnings.h"

struct count_request {
    const char *const *event_lists; /* in perf's syntax */
    size_t event_list_count;
    bool needs_topdown, omits_topdown; /* with neither, it comes with the usual events if it can be had */
    bool is_whole_machine;
};

struct planned_topdown {
    struct topdown_recipe recipe;
    size_t first_group;
};

/* Zeroed, it is empty. */
struct count_plan {
    struct pmu_events events;
    size_t shown_groups;                     /* those after them are top-down's */
    VECTOR(struct planned_topdown) topdowns; /* one for each kind of core that has it */
    struct warnings notes;                   /* what was left out, and why */
};

/* Opens events on the caller, to see which work. The plan must be deinitialised even on failure. */
MUST_CHECK struct error *count_plan_init(struct count_plan *plan, struct pmu_machine *machine,
                                         const struct count_request *request);
void count_plan_deinit(struct count_plan *plan);

/* How many of the first rows are not top-down's. */
size_t count_plan_shown_rows(const struct count_plan *plan, const struct counts *counts);

struct topdown count_plan_topdown(const struct count_plan *plan, const struct planned_topdown *planned,
                                  const struct counts *counts);
