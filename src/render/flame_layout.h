/* Where the boxes of the still picture go, in pixels. web/flame/layout.js does the same for the live page. */
#pragma once

#include "base/buffer.h"
#include "render/flame_tree.h"

enum {
    FLAME_ROW_HEIGHT = 17,
    FLAME_MAX_ROWS = 256,
    FLAME_LABEL_PADDING = 3,
};

enum flame_box_type {
    BOX_FRAME,
    BOX_NARROW, /* siblings that are too narrow to draw one by one */
    BOX_DEEPER, /* a node in the last row, standing for what it calls too */
};

struct flame_box {
    enum flame_box_type type;
    uint32_t node, node_count; /* the first of that many siblings */
    double x, width;
    double total, size;
};

/* A zeroed layout is empty. A box's row is its node's depth. */
struct flame_layout {
    VECTOR(struct flame_box) boxes;
    uint32_t rows;
};

MUST_CHECK struct error *flame_layout_init(struct flame_layout *layout, const struct flame_tree *tree, double width);
void flame_layout_deinit(struct flame_layout *layout);

/* How many characters of a label fit in a box. */
size_t flame_label_columns(double width);

/* Appends as XML a name, which is valid UTF-8, cut to `columns` (above 0): its qualifier first, then its end. */
void flame_append_label(struct buffer *svg, struct text name, size_t qualifier_bytes, size_t columns);
