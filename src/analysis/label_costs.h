/* A view's cost by the values of its samples' labels. */
#pragma once

#include "analysis/view.h"

struct label_cost {
    struct text key, value, unit;
    double total;
    uint64_t samples;
};

/* By key, then largest first. A zeroed table may be given to label_table_deinit(). */
struct label_table {
    VECTOR(struct label_cost) labels;
};

MUST_CHECK struct error *label_table_init(struct label_table *table, const struct view *view);
void label_table_deinit(struct label_table *table);
