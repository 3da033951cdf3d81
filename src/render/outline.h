/* Which nodes of a call tree a page shows, and on which lines. */
#pragma once

#include "analysis/call_tree.h"

struct outline_options {
    double min_share;     /* of the whole tree, for a node to be shown */
    size_t max_lines;     /* the share rises until the lines fit */
    bool joins_chains;    /* calls that pass almost all their cost on to one callee share a line with it */
    bool joins_recursion; /* so do the calls of a function by itself alone */
};

/* A chain of calls, from node `first` down to node `last`. */
struct outline_line {
    uint32_t first, last;
    uint32_t level; /* how many times the tree has forked above it */
    bool forks_off; /* its caller has other callees on the page */
    bool is_last_fork;
};

/* A zeroed outline may be given to outline_deinit(). */
struct outline {
    VECTOR(struct outline_line) lines;
    double min_cost; /* of a node that is shown */
    bool pruned;     /* some node is not */
    bool cut_short;  /* equal costs left too many lines, and the last ones were dropped */
};

MUST_CHECK struct error *outline_init(struct outline *outline, const struct call_tree *tree,
                                      struct outline_options options);
void outline_deinit(struct outline *outline);
