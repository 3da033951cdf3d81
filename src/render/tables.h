/* The table of functions and the call tree, as text. Shares are of the view's total. */
#pragma once

#include "analysis/functions.h"
#include "render/outline.h"
#include "render/page.h"

/* The first `count` rows, under a heading. */
void draw_functions(struct page *page, const struct view *view, const struct function_table *table, size_t count);

enum tree_kind {
    TREE_WHOLE,
    TREE_CALLEES,
    TREE_CALLERS, /* upside down, so that no node has a cost of its own */
};

MUST_CHECK struct error *draw_tree(struct page *page, const struct call_tree *tree, const struct outline *outline,
                                   enum tree_kind kind);
