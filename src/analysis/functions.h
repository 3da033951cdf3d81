/* What each function costs, by itself and with what it calls. */
#pragma once

#include "analysis/call_tree.h"

struct function_cost {
    const struct view_frame *frame;
    double self, total; /* a sample counts once in the total, however often the function is on its stack */
    uint64_t self_samples;
    double self_variance, total_variance; /* see function_table_add_variances() */
};

/* A zeroed table may be given to function_table_deinit(). */
struct function_table {
    VECTOR(struct function_cost) functions;
};

/* Largest first; ties go by the other cost, then by name. */
enum function_order {
    SORT_BY_SELF,
    SORT_BY_TOTAL
};

/* Every function in the tree, but not its processes and threads. The table refers to the tree's view. */
MUST_CHECK struct error *function_table_init(struct function_table *table, const struct call_tree *tree,
                                             enum function_order order);
void function_table_deinit(struct function_table *table);

/* For a table of a whole view: gives each cost its variance, if view_is_estimated(). */
MUST_CHECK struct error *function_table_add_variances(struct function_table *table, const struct view *view);
