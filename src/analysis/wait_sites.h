/* A view's waits by cause, and by the place in the program that waited. */
#pragma once

#include "analysis/view.h"

struct wait_site {
    enum wait_cause cause;
    const struct view_frame *function; /* the innermost of the program's own, or else of any user code; or NULL */
    const struct view_frame *call;     /* the runtime's function that it called; NULL if it called none */
    double total;
};

struct cause_cost {
    enum wait_cause cause;
    double total;
    const struct wait_site *sites; /* largest first */
    size_t site_count;
};

/* Refers to its view. A zeroed table may be given to wait_site_table_deinit(). */
struct wait_site_table {
    struct cause_cost causes[CAUSE_COUNT]; /* largest first */
    size_t cause_count;
    double total;
    VECTOR(struct wait_site) sites;
};

/* In a view of METRIC_BLAME, the sites are those that released a lock. */
MUST_CHECK struct error *wait_site_table_init(struct wait_site_table *table, const struct view *view);
void wait_site_table_deinit(struct wait_site_table *table);

/*
 * Whether a frame of user code belongs to the C library or to a language's runtime, which only carry out a wait. It is
 * a guess from the binary or the name, fit for choosing which frame to show.
 */
bool frame_is_runtime(const struct view_frame *frame);
