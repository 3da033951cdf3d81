#include "tui/flame_boxes.h"

#include <math.h>

enum {
    READABLE_COLUMNS = 8
};

static double columns_of(const struct flame_measure *measures, uint32_t node, uint32_t zoom, int width)
{
    return measures[zoom].size > 0 ? measures[node].size / measures[zoom].size * width : 0;
}

struct placer {
    struct flame_boxes *layout;
    const struct call_node *nodes;
    const struct flame_measure *measures;
    uint32_t zoom;
    int width;
    VECTOR(double) starts; /* of each box, before rounding */
};

static struct error *add_box(struct placer *placer, struct text_box box, double start)
{
    TRY_ALLOC(VECTOR_PUSH(&placer->layout->boxes, box) && VECTOR_PUSH(&placer->starts, start));
    placer->layout->rows = MAX(placer->layout->rows, placer->nodes[box.node].depth + 1);
    return NULL;
}

/* Edges are rounded, and not widths, so that errors do not add up along a row. */
static struct error *place_children(struct placer *placer, struct text_box parent, double start)
{
    const struct call_node *nodes = placer->nodes;
    bool follows_narrow = false;
    for (uint32_t child = parent.node + 1; child < nodes[parent.node].end; child = nodes[child].end) {
        double columns = columns_of(placer->measures, child, placer->zoom, placer->width);
        struct text_box box = {child, MIN((int)lround(start), parent.end),
                               MIN((int)lround(start + columns), parent.end), columns < 1};
        if (box.is_narrow && follows_narrow)
            placer->layout->boxes.items[placer->layout->boxes.count - 1].end = box.end;
        else
            TRY(add_box(placer, box, start));
        follows_narrow = box.is_narrow;
        start += columns;
    }
    return NULL;
}

struct error *flame_boxes_lay_out(struct flame_boxes *layout, const struct call_tree *tree,
                                  const struct flame_measure *measures, uint32_t zoom, int width)
{
    layout->boxes.count = layout->rows = 0;
    struct placer placer = {layout, tree->nodes.items, measures, zoom, width};
    struct error *error = NULL;
    for (uint32_t node = zoom; node && !error;) {
        node = tree->nodes.items[node].parent;
        error = add_box(&placer, (struct text_box){node, 0, width}, 0);
    }
    size_t next = layout->boxes.count;
    if (!error)
        error = add_box(&placer, (struct text_box){zoom, 0, width}, 0);
    for (; !error && next < layout->boxes.count; next++) {
        if (!layout->boxes.items[next].is_narrow)
            error = place_children(&placer, layout->boxes.items[next], placer.starts.items[next]);
    }
    vector_deinit(&placer.starts);
    return error;
}

uint32_t flame_zoom_to_show(const struct call_tree *tree, const struct flame_measure *measures, uint32_t zoom,
                            uint32_t node, int width)
{
    if (node_is_within(tree, zoom, node) ||
        (node_is_within(tree, node, zoom) && columns_of(measures, node, zoom, width) >= 1))
        return zoom;
    zoom = node;
    while (zoom && columns_of(measures, node, tree->nodes.items[zoom].parent, width) >= READABLE_COLUMNS)
        zoom = tree->nodes.items[zoom].parent;
    return zoom;
}
