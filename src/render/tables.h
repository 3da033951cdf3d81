/* The table of functions and the call tree, as text. Shares are of the view's total. */
#pragma once

#include "analysis/functions.h"
#include "render/outline.h"
#include "render/page.h"

/* The widths of the columns that vary. Two spaces follow each, and `binary` is 0 if that column is left out. */
struct function_columns {
    int value;
    size_t binary;
};

struct function_columns measure_functions(struct page *page, const struct view *view,
                                          const struct function_cost *functions, size_t count);

/* One row, without the end of its line. */
void draw_function(struct page *page, const struct view *view, struct function_columns columns,
                   const struct function_cost *function);

/* The first `count` rows, under a heading. */
void draw_functions(struct page *page, const struct view *view, const struct function_table *table, size_t count);

enum tree_kind {
    TREE_WHOLE,
    TREE_CALLEES,
    TREE_CALLERS, /* upside down, so that no node has a cost of its own */
};

MUST_CHECK struct error *draw_tree(struct page *page, const struct call_tree *tree, const struct outline *outline,
                                   enum tree_kind kind);
