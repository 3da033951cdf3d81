#include "render/quantity.h"
#include "tui/screen.h"

enum {
    ROWS_ABOVE_ZOOM = 2,
    LEAST_LABEL_COLUMNS = 2,
};

static const struct call_node *node_at(const struct explorer *explorer, uint32_t node)
{
    return &explorer->main.tree.nodes.items[node];
}

static void set_zoom(struct explorer *explorer, uint32_t node)
{
    struct flame_state *flame = &explorer->flame;
    uint32_t depth = node_at(explorer, node)->depth;
    flame->zoom = node;
    flame->scroll.top = depth - MIN(depth, ROWS_ABOVE_ZOOM);
    trail_mark(&flame->zoom_trail, &explorer->main.tree, node);
}

/* Upside down, the code that waited comes after its wait. */
static void mark_callers_of_waits(const struct call_tree *tree, struct flame_measure *measures)
{
    for (uint32_t first = 1; first < tree->nodes.count; first = tree->nodes.items[first].end) {
        for (uint32_t node = first;
             call_tree_frame(tree, first)->kind == FRAME_WAIT && node < tree->nodes.items[first].end; node++)
            measures[node].waits = measures[node].size;
    }
}

static struct error *prepare(struct explorer *explorer, const struct canvas *canvas)
{
    struct flame_state *flame = &explorer->flame;
    const struct call_tree *tree = &explorer->main.tree;
    TRY(explorer_need_tree(explorer));
    if (!flame->measures) {
        TRY_ALLOC(flame->measures = flame_measure_calls(tree));
        if (explorer->bottom_up)
            mark_callers_of_waits(tree, flame->measures);
        flame->zoom = trail_follow(&flame->zoom_trail, tree);
    }
    uint32_t zoom = flame_zoom_to_show(tree, flame->measures, flame->zoom, explorer->main.selected, canvas->width);
    if (zoom != flame->zoom)
        set_zoom(explorer, zoom);
    return flame_boxes_lay_out(&flame->layout, tree, flame->measures, zoom, canvas->width);
}

static bool holds_match(const struct explorer *explorer, uint32_t first)
{
    for (uint32_t node = first;
         explorer->search.matches && node < node_at(explorer, node_at(explorer, first)->parent)->end; node++) {
        if (search_finds(&explorer->search, node_at(explorer, node)->frame))
            return true;
    }
    return false;
}

static unsigned look_of(const struct explorer *explorer, const struct text_box *box)
{
    const struct call_tree *tree = &explorer->main.tree;
    if (box->is_narrow)
        return holds_match(explorer, box->node) ? LOOK_MATCHED_BOX : STYLE_FAINT;
    if (box->node == explorer->main.selected)
        return LOOK_SELECTED_BOX;
    if (box->node && search_finds(&explorer->search, node_at(explorer, box->node)->frame))
        return LOOK_MATCHED_BOX;
    if (box->node < explorer->flame.zoom)
        return LOOK_OUTER_BOX;
    if (!box->node)
        return look_of_box(FLAME_ROOT, 0);
    enum flame_kind kind = flame_kind_at(call_tree_frame(tree, box->node), explorer->flame.measures[box->node]);
    return look_of_box(kind, flame_shade_of(call_tree_frame(tree, box->node)->name));
}

/* A name that does not fit gives up the kernel's suffix, then its qualifier, then its end. */
static void draw_label(struct page *page, struct text name, const char *share, size_t columns)
{
    size_t needed = page_measure(page, name);
    if (needed > columns && text_ends_with(name, KERNEL_SUFFIX))
        name.length -= strlen(KERNEL_SUFFIX);
    else if (needed > columns)
        name = text_after(name, flame_qualifier_bytes(name));
    page_cut(page, STYLE_PLAIN, name, columns);
    if (needed + strlen(share) + 2 <= columns)
        page_printf(page, STYLE_PLAIN, " %s", share);
}

static void draw_box(const struct explorer *explorer, struct canvas *canvas, const struct text_box *box, int y)
{
    size_t columns = (size_t)(box->end - box->x);
    struct page *page = canvas_begin(canvas);
    while (box->is_narrow && page->column < columns)
        page_printf(page, STYLE_PLAIN, "%s", page_sign(page, "░", ":"));
    if (!box->is_narrow)
        page_printf(page, STYLE_PLAIN, "%s",
                    box->node == explorer->main.selected ? page_sign(page, "▸", "*") : page_sign(page, "▏", "|"));
    if (!box->is_narrow && columns > LEAST_LABEL_COLUMNS)
        draw_label(page, box->node ? call_tree_frame(&explorer->main.tree, box->node)->name : text_of("all"),
                   quantity_share(node_at(explorer, box->node)->total, explorer->view->total).text, columns - 1);
    page_pad(page, columns);
    canvas_put_line(canvas, box->x, y, look_of(explorer, box));
}

static void draw(struct explorer *explorer, struct canvas *canvas, struct area area)
{
    struct flame_state *flame = &explorer->flame;
    struct scroll *scroll = &flame->scroll;
    const struct call_node *selected = node_at(explorer, explorer->main.selected);
    int last_y = area.top + --area.height;
    scroll->cursor = selected->depth;
    scroll_fit(scroll, flame->layout.rows, area);
    VECTOR_EACH(box, &flame->layout.boxes) {
        uint32_t depth = node_at(explorer, box->node)->depth;
        if (box->end > box->x && depth >= scroll->top && depth < scroll_end(scroll))
            draw_box(explorer, canvas, box, scroll_y(scroll, depth));
    }
    draw_frame_details(canvas, last_y, explorer->view, tree_pane_frame(&explorer->main), selected->total,
                       explorer->bottom_up ? NULL : &selected->self);
    size_t below = scroll->count - scroll_end(scroll);
    if (below) {
        struct page *page = canvas_begin(canvas);
        page_printf(page, STYLE_FAINT, " %s%s", page_sign(page, "↓", "+"), quantity_count((double)below).text);
        canvas_put_line(canvas, canvas->width - (int)page->column, last_y, STYLE_PLAIN);
    }
}

/* The selected node itself if there is none. */
static uint32_t neighbour_in_row(const struct explorer *explorer, bool to_right)
{
    uint32_t selected = explorer->main.selected, found = selected;
    VECTOR_EACH(box, &explorer->flame.layout.boxes) {
        if (node_at(explorer, box->node)->depth != node_at(explorer, selected)->depth)
            continue;
        if (to_right && box->node > selected &&
            (!box->is_narrow || node_at(explorer, box->node)->parent == node_at(explorer, selected)->parent))
            return box->node;
        if (!to_right && box->node < selected && !box->is_narrow)
            found = box->node;
    }
    return found;
}

/* Up by callers, or down by the largest callees. */
static uint32_t node_at_depth(const struct explorer *explorer, size_t depth)
{
    uint32_t node = explorer->main.selected;
    while (node_at(explorer, node)->depth > depth)
        node = node_at(explorer, node)->parent;
    while (node_at(explorer, node)->depth < depth && node_at(explorer, node)->end > node + 1)
        node++;
    return node;
}

static void click(struct explorer *explorer, struct key key)
{
    size_t depth = scroll_row_at(&explorer->flame.scroll, key.y);
    VECTOR_EACH(box, &explorer->flame.layout.boxes) {
        if (node_at(explorer, box->node)->depth != depth || key.x < box->x || key.x >= box->end)
            continue;
        if (box->node == explorer->main.selected || box->node < explorer->flame.zoom)
            set_zoom(explorer, box->node);
        tree_pane_select(&explorer->main, box->node);
        return;
    }
}

/* The selection goes along where it would be left out of sight, to the widest box of its new row. */
static void scroll_rows(struct explorer *explorer, struct key key)
{
    struct scroll *scroll = &explorer->flame.scroll;
    size_t depth = scroll->cursor;
    scroll_press_text(scroll, key);
    if (depth >= scroll_end(scroll) && scroll_end(scroll))
        tree_pane_select(&explorer->main, node_at_depth(explorer, scroll_end(scroll) - 1));
    if (depth >= scroll->top)
        return;
    const struct text_box *widest = NULL;
    VECTOR_EACH(box, &explorer->flame.layout.boxes) {
        if (node_at(explorer, box->node)->depth == scroll->top && !box->is_narrow &&
            (!widest || box->end - box->x > widest->end - widest->x))
            widest = box;
    }
    if (widest)
        tree_pane_select(&explorer->main, widest->node);
}

/* To the nearest caller that is wider, since nothing would change at the others. */
static void zoom_out(struct explorer *explorer)
{
    const struct flame_measure *measures = explorer->flame.measures;
    uint32_t inner = explorer->flame.zoom, node = inner;
    while (node && measures[node].size <= measures[inner].size)
        node = node_at(explorer, node)->parent;
    set_zoom(explorer, node);
    tree_pane_select(&explorer->main, node);
}

static void press(struct explorer *explorer, struct key key)
{
    struct tree_pane *pane = &explorer->main;
    uint32_t depth = node_at(explorer, pane->selected)->depth, found;
    switch (key.code) {
    case KEY_UP:
    case KEY_DOWN:
        tree_pane_select(pane, node_at_depth(explorer, key.code == KEY_DOWN ? depth + 1 : depth - MIN(depth, 1)));
        break;
    case KEY_LEFT:
    case KEY_RIGHT:
        tree_pane_select(pane, neighbour_in_row(explorer, key.code == KEY_RIGHT));
        break;
    case KEY_HOME:
        tree_pane_select(pane, 0);
        set_zoom(explorer, 0);
        break;
    case KEY_END:
        tree_pane_select(pane, node_at_depth(explorer, SIZE_MAX));
        break;
    case KEY_ENTER:
        set_zoom(explorer, pane->selected);
        break;
    case KEY_BACKSPACE:
        zoom_out(explorer);
        break;
    case KEY_CLICK:
        click(explorer, key);
        break;
    case 'n':
    case 'N':
        if ((found = search_next_node(&explorer->search, &pane->tree, pane->selected, key.code == 'N')))
            tree_pane_select(pane, found);
        break;
    default:
        scroll_rows(explorer, key);
    }
}

static const struct view_frame *selected(const struct explorer *explorer)
{
    return tree_pane_frame(&explorer->main);
}

const struct screen flame_screen = {
    '1', "Flame", "Enter zoom\tBksp out\tb bottom-up\t", prepare, draw, press, selected,
};
