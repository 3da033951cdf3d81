/* Where the boxes of a flame graph go, in columns. A box's row is its node's depth. */
#pragma once

#include "render/flame_tree.h"

struct text_box {
    uint32_t node;
    int x, end;
    bool is_narrow; /* it stands for `node` and the siblings after it that have less than a column each */
};

/* Boxes of one row are in order from the left. A zeroed layout is empty. */
struct flame_boxes {
    VECTOR(struct text_box) boxes;
    uint32_t rows;
};

/* Lays out anew, with `zoom` and its callers at the full width. */
MUST_CHECK struct error *flame_boxes_lay_out(struct flame_boxes *layout, const struct call_tree *tree,
                                             const struct flame_measure *measures, uint32_t zoom, int width);

/* `zoom` if `node` has a box of its own there. Otherwise a caller of `node`, or itself, at which it has a readable one.
 */
uint32_t flame_zoom_to_show(const struct call_tree *tree, const struct flame_measure *measures, uint32_t zoom,
                            uint32_t node, int width);

static inline bool node_is_within(const struct call_tree *tree, uint32_t node, uint32_t outer)
{
    return node >= outer && node < tree->nodes.items[outer].end;
}
