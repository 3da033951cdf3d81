/*
 * A view's stacks with their totals, laid out depth first so that nothing needs to recurse: a node is followed by all
 * its descendants. The children of node `n` are
 *
 *     for (uint32_t child = n + 1; child < nodes[n].end; child = nodes[child].end)
 */
#pragma once

#include "analysis/view.h"
#include "base/pattern.h"

struct call_node {
    uint32_t frame;   /* in the view; the root has none */
    uint32_t parent;  /* the root's is 0 */
    uint32_t end;     /* the first node after this one's descendants */
    uint32_t depth;   /* the root's is 0 */
    uint64_t samples; /* that end exactly here */
    double self, total;
};

/* Node 0 is the root, which stands for everything. A zeroed tree may be given to call_tree_deinit(). */
struct call_tree {
    const struct view *view;
    VECTOR(struct call_node) nodes;
    uint32_t max_depth;
};

/* The order of siblings. */
enum call_order {
    ORDER_BY_NAME,  /* bytewise */
    ORDER_BY_TOTAL, /* largest first, then by name */
};

MUST_CHECK struct error *call_tree_init(struct call_tree *tree, const struct view *view, enum call_order order);
void call_tree_deinit(struct call_tree *tree);

/* The root's children are the matching functions, and below each is what it calls. A sample counts at its outermost
 * match. */
MUST_CHECK struct error *call_tree_init_callees(struct call_tree *tree, const struct view *view,
                                                struct pattern *function);

/* Upside down: below each matching function is what called it. A sample counts at its innermost match. */
MUST_CHECK struct error *call_tree_init_callers(struct call_tree *tree, const struct view *view,
                                                struct pattern *function);

/* One of those two trees, for one frame of the view. */
MUST_CHECK struct error *call_tree_init_neighbours(struct call_tree *tree, const struct view *view,
                                                   const struct view_frame *frame, bool callers);

/* Every stack upside down, so that the root's children have their self cost as their total. */
MUST_CHECK struct error *call_tree_init_bottom_up(struct call_tree *tree, const struct view *view);

/* Not for the root. */
static inline const struct view_frame *call_tree_frame(const struct call_tree *tree, uint32_t node)
{
    return &tree->view->frames.items[tree->nodes.items[node].frame];
}
