#include "render/flame_layout.h"

#include <math.h>

#include "base/escape.h"

#define MIN_BOX_WIDTH 1.0
#define MAX_NARROW_WIDTH 60.0 /* so that a click on such a box magnifies it many times */
#define CHARACTER_WIDTH 6.63
#define MIN_LABEL_COLUMNS 3
#define ELLIPSIS "…"

/* The box that begins with `*node`, one of the siblings before `end`. Moves `*node` past it. */
static struct flame_box take_box(const struct flame_node *nodes, uint32_t *node, uint32_t end, double scale)
{
    const struct flame_node *first = &nodes[*node];
    struct flame_box box = {.type = BOX_FRAME, .node = *node};
    if (first->size * scale < MIN_BOX_WIDTH)
        box.type = BOX_NARROW;
    else if (first->depth == FLAME_MAX_ROWS - 1 && first->deepest > first->depth)
        box.type = BOX_DEEPER;
    do {
        box.node_count++;
        box.total += nodes[*node].total;
        box.size += nodes[*node].size;
        box.width += nodes[*node].size * scale;
        *node = nodes[*node].end;
    } while (box.type == BOX_NARROW && *node < end && nodes[*node].size * scale < MIN_BOX_WIDTH &&
             box.width < MAX_NARROW_WIDTH);
    return box;
}

/* Places the siblings from `node` up to `end`. This recurses once a row. */
static struct error *place(struct flame_layout *layout, const struct flame_node *nodes, uint32_t node, uint32_t end,
                           double x, double scale)
{
    while (node < end) {
        struct flame_box box = take_box(nodes, &node, end, scale);
        box.x = x;
        x += box.width;
        if (box.width < MIN_BOX_WIDTH)
            continue;
        TRY_ALLOC(VECTOR_PUSH(&layout->boxes, box));
        layout->rows = MAX(layout->rows, nodes[box.node].depth + 1);
        if (box.type == BOX_FRAME)
            TRY(place(layout, nodes, box.node + 1, node, box.x, scale));
    }
    return NULL;
}

struct error *flame_layout_init(struct flame_layout *layout, const struct flame_tree *tree, double width)
{
    *layout = (struct flame_layout){0};
    double scale = width / tree->nodes.items[0].size;
    return isfinite(scale) ? place(layout, tree->nodes.items, 0, (uint32_t)tree->nodes.count, 0, scale) : NULL;
}

void flame_layout_deinit(struct flame_layout *layout)
{
    vector_deinit(&layout->boxes);
}

size_t flame_label_columns(double width)
{
    double columns = (width - 2 * FLAME_LABEL_PADDING) / CHARACTER_WIDTH;
    return columns < MIN_LABEL_COLUMNS ? 0 : (size_t)columns;
}

/* What the character that begins with this byte may take: none for a continuation, and two from U+1000 on. */
static size_t columns_of(char byte)
{
    return (uint8_t)byte >= 0xe1 ? 2 : ((uint8_t)byte & 0xc0) != 0x80;
}

static struct text fitting_start(struct text text, size_t columns)
{
    size_t length = 0;
    for (; length < text.length && columns_of(text.bytes[length]) <= columns; length++)
        columns -= columns_of(text.bytes[length]);
    return (struct text){text.bytes, length};
}

static struct text fitting_end(struct text text, size_t columns)
{
    size_t start = text.length;
    for (size_t at = text.length; at-- && columns_of(text.bytes[at]) <= columns;) {
        columns -= columns_of(text.bytes[at]);
        if (columns_of(text.bytes[at]))
            start = at;
    }
    return text_after(text, start);
}

void flame_append_label(struct buffer *svg, struct text name, size_t qualifier_bytes, size_t columns)
{
    if (fitting_start(name, columns).length == name.length) {
        escape_xml(svg, name);
        return;
    }
    struct text rest = text_after(name, qualifier_bytes), start = fitting_start(rest, columns - 1);
    if (start.length == rest.length) {
        escape_xml(svg, text_of(ELLIPSIS));
        escape_xml(svg, fitting_end(name, columns - 1));
    } else {
        escape_xml(svg, start);
        escape_xml(svg, text_of(ELLIPSIS));
    }
}
