/* The store's series, joined where they agree in some labels, with their totals over time. */
#pragma once

#include "service/querier_schema.h"
#include "service/server/querier/question.h"

enum {
    GROUPS_MAX_LABELS = 64,
    GROUPS_MAX_STEPS = 11000,
    GROUPS_MAX_POINTS = 1 << 20,
};

struct grouping {
    struct text labels[GROUPS_MAX_LABELS];
    size_t label_count;
    uint64_t step_ns; /* above 0 */
    enum aggregation aggregation;
    size_t limit; /* only so many groups, those with the largest sums; or 0 */
};

/* Takes the labels from a repeated field. */
MUST_CHECK struct error *grouping_read_labels(struct grouping *grouping, struct cursor request, uint32_t field);

/* Takes the grouping's other labels off each series, and sorts them by those that are left. */
void groups_narrow(struct store_series_list *list, const struct grouping *grouping);

/*
 * The groups in the order of their labels or, with a limit, of their sums. A point's value is its `total`. Under
 * AGGREGATION_SUM a level is averaged over time first, so that it does not grow with the step.
 */
MUST_CHECK struct error *groups_list(const struct route_call *call, const struct question *question,
                                     const struct grouping *grouping, struct store_series_list *groups);
