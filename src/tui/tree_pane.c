#include "tui/tree_pane.h"

#include "render/cells.h"
#include "tui/flame_boxes.h"

/* Of the tree's total: a row with this much is open until the user closes it. */
#define OPEN_SHARE 0.1

enum {
    GUIDE_COLUMNS = 2,
    VALUE_COLUMNS = 9,
};

static char opened, closed; /* their addresses are the values in `folds` */

void tree_pane_forget(struct tree_pane *pane)
{
    call_tree_deinit(&pane->tree);
    pane->rows.count = pane->scroll.count = pane->selected = 0;
}

void tree_pane_deinit(struct tree_pane *pane)
{
    tree_pane_forget(pane);
    vector_deinit(&pane->trail.names);
    map_deinit(&pane->folds);
    vector_deinit(&pane->rows);
    *pane = (struct tree_pane){0};
}

void tree_pane_restore(struct tree_pane *pane)
{
    pane->selected = trail_follow(&pane->trail, &pane->tree);
}

void tree_pane_select(struct tree_pane *pane, uint32_t node)
{
    pane->selected = node;
    trail_mark(&pane->trail, &pane->tree, node);
}

static bool has_children(const struct call_tree *tree, uint32_t node)
{
    return tree->nodes.items[node].end > node + 1;
}

static bool is_last_child(const struct call_tree *tree, uint32_t node)
{
    return tree->nodes.items[node].end == tree->nodes.items[tree->nodes.items[node].parent].end;
}

static bool is_only_child(const struct call_tree *tree, uint32_t node)
{
    return node == tree->nodes.items[node].parent + 1 && is_last_child(tree, node);
}

static struct error *decide_fold(struct tree_pane *pane, struct tree_row *row)
{
    const struct call_node *nodes = pane->tree.nodes.items;
    const char *choice = map_get(&pane->folds, row->id);
    bool is_large = nodes[row->node].total >= OPEN_SHARE * nodes[0].total;
    row->is_open = choice ? choice == &opened : pane->is_brief ? is_only_child(&pane->tree, row->node) : is_large;
    if (!row->is_open && pane->selected != row->node && node_is_within(&pane->tree, pane->selected, row->node)) {
        TRY_ALLOC(map_put(&pane->folds, row->id, &opened));
        row->is_open = true;
    }
    return NULL;
}

struct error *tree_pane_list(struct tree_pane *pane)
{
    const struct call_tree *tree = &pane->tree;
    const struct call_node *nodes = tree->nodes.items;
    AUTO_FREE struct tree_row *above = calloc(tree->max_depth + 1, sizeof(*above)); /* the last row of each depth */
    TRY_ALLOC(above);
    above[0] = (struct tree_row){.fork = NO_FORK, .outer = NO_FORK};
    pane->selected = MAX(pane->selected, tree->nodes.count > 1);
    pane->rows.count = 0;
    for (uint32_t node = 1; node < tree->nodes.count;) {
        struct tree_row row = above[nodes[node].depth - 1];
        bool forks = !is_only_child(tree, node);
        if (forks)
            row = (struct tree_row){0, (uint32_t)pane->rows.count, row.fork, row.level + 1, row.id};
        row.node = node;
        row.id = hash_pair(row.id, node_name_hash(tree, node));
        TRY(decide_fold(pane, &row));
        if (node == pane->selected)
            pane->scroll.cursor = pane->rows.count;
        TRY_ALLOC(VECTOR_PUSH(&pane->rows, row));
        above[nodes[node].depth] = row;
        node = row.is_open ? node + 1 : nodes[node].end;
    }
    return NULL;
}

/* Those of levels up to `hidden` are left out. */
static void draw_guides(const struct tree_pane *pane, struct canvas *canvas, size_t index, int x, uint32_t hidden)
{
    const struct tree_row *rows = pane->rows.items;
    for (uint32_t fork = rows[index].fork; fork != NO_FORK && rows[fork].level > hidden; fork = rows[fork].outer) {
        bool is_last = is_last_child(&pane->tree, rows[fork].node);
        struct page *page = canvas_begin(canvas);
        const char *branch = is_last ? page_sign(page, "└", "`") : page_sign(page, "├", "|");
        const char *guide = fork == index ? branch : is_last ? " " : page_sign(page, "│", "|");
        page_printf(page, STYLE_FAINT, "%s%s", guide, fork == index ? page_sign(page, "─", "-") : "");
        canvas_put_line(canvas, x + (int)(rows[fork].level - hidden - 1) * GUIDE_COLUMNS,
                        scroll_y(&pane->scroll, index), STYLE_PLAIN);
    }
}

static void draw_row(const struct tree_pane *pane, struct canvas *canvas, size_t index, const struct search *search)
{
    const struct tree_row *row = &pane->rows.items[index];
    const struct call_node *node = &pane->tree.nodes.items[row->node];
    const struct view *view = pane->tree.view;
    const struct view_frame *frame = call_tree_frame(&pane->tree, row->node);
    int y = scroll_y(&pane->scroll, index);
    struct page *page = canvas_begin(canvas);
    draw_share(page, view, node->total, false);
    if (canvas->width >= NARROW_PAGE_COLUMNS)
        page_printf(page, STYLE_PLAIN, "%*s  ", VALUE_COLUMNS, quantity_of(node->total, view->unit).text);
    if (!pane->is_upside_down)
        draw_share(page, view, node->self, true);

    /* Guides take a third of the line at most, and the outer ones give way to keep the selected row readable. */
    uint32_t shown = (uint32_t)MAX(page_room(page) / 3 / GUIDE_COLUMNS, 2), step = shown / 2;
    uint32_t selected_level = pane->rows.items[pane->scroll.cursor].level;
    uint32_t hidden = selected_level > shown ? (selected_level - shown + step - 1) / step * step : 0;
    int guides_x = (int)page->column;
    if (hidden && row->level <= hidden)
        page_printf(page, STYLE_FAINT, "< ");
    page_pad(page, MIN(page->column + (row->level - MIN(row->level, hidden)) * GUIDE_COLUMNS, page_width(page)));
    const char *sign = row->is_open ? page_sign(page, "▾", "-") : page_sign(page, "▸", "+");
    page_printf(page, STYLE_FAINT, "%s ", has_children(&pane->tree, row->node) ? sign : " ");
    int name_x = (int)page->column;
    page_fit_line(page, frame_style(frame), frame->name);
    int name_end = (int)page->column;
    if (frame->inlined)
        page_printf(page, STYLE_FAINT, " (inlined)");
    canvas_put_line(canvas, 0, y, STYLE_PLAIN);
    draw_guides(pane, canvas, index, guides_x, hidden);
    if (search_finds(search, node->frame))
        canvas_paint(canvas, name_x, name_end, y, LOOK_MATCH);
}

void tree_pane_draw(struct tree_pane *pane, struct canvas *canvas, struct area area, const char *title,
                    const struct search *search, bool has_focus)
{
    struct page *page = canvas_begin(canvas);
    page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "total");
    if (canvas->width >= NARROW_PAGE_COLUMNS)
        page_printf(page, STYLE_FAINT, "%*.*s  ", VALUE_COLUMNS, VALUE_COLUMNS, pane->tree.view->metric);
    if (!pane->is_upside_down)
        page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "self");
    page_printf(page, STYLE_STRONG, "%s", title);
    canvas_put_line(canvas, 0, area.top, STYLE_PLAIN);

    struct scroll *scroll = &pane->scroll;
    scroll_fit(scroll, pane->rows.count, (struct area){area.top + 1, area.height - 1});
    for (size_t index = scroll->top; index < scroll_end(scroll); index++)
        draw_row(pane, canvas, index, search);
    if (has_focus && scroll->cursor < scroll_end(scroll))
        canvas_paint(canvas, 0, canvas->width, scroll_y(scroll, scroll->cursor), LOOK_SELECTED);
}

/* Opening goes on down a chain of calls, as far as its next fork. Without memory, less is opened. */
static void set_fold(struct tree_pane *pane, const struct tree_row *row, bool open)
{
    const struct call_tree *tree = &pane->tree;
    uint64_t id = row->id;
    for (uint32_t node = row->node; map_put(&pane->folds, id, open ? &opened : &closed) && open;) {
        if (!has_children(tree, node) || !is_last_child(tree, ++node))
            break;
        id = hash_pair(id, node_name_hash(tree, node));
    }
    tree_pane_select(pane, row->node);
}

void tree_pane_press(struct tree_pane *pane, struct key key, const struct search *search)
{
    if (!pane->rows.count)
        return;
    const struct tree_row *row = &pane->rows.items[pane->scroll.cursor];
    bool is_open = row->is_open && has_children(&pane->tree, row->node);
    uint32_t next = 0;
    if (scroll_is_chosen(&pane->scroll, key) || key.code == (is_open ? KEY_LEFT : KEY_RIGHT))
        set_fold(pane, row, !is_open);
    else if (key.code == KEY_LEFT || key.code == KEY_RIGHT)
        next = is_open ? row->node + 1 : pane->tree.nodes.items[row->node].parent;
    else if (key.code == 'n' || key.code == 'N')
        next = search_next_node(search, &pane->tree, row->node, key.code == 'N');
    else if (scroll_press(&pane->scroll, key))
        next = pane->rows.items[pane->scroll.cursor].node;
    if (next)
        tree_pane_select(pane, next);
}
