#include "render/cells.h"
#include "render/tables.h"

enum {
    MIN_NAME_COLUMNS = 10,
    ARROW_COLUMNS = 3,
    GUIDE_COLUMNS = 2,
    LEVELS_FOR_NUMBER = 2, /* the room that the number of hidden guides takes */
};

/* One function in a chain, which may call itself. */
struct link {
    const struct view_frame *frame;
    uint32_t calls;
    size_t columns;
};

struct tree_drawer {
    struct page *page;
    const struct call_tree *tree;
    enum tree_kind kind;
    const char *arrow;
    int cost_columns;          /* 0 if there is no such column */
    bool *open_forks;          /* for each level above this line, whether another of its branches is still to come */
    VECTOR(struct link) chain; /* of this line, from its end to its start */
};

static void tree_drawer_deinit(struct tree_drawer *drawer)
{
    free(drawer->open_forks);
    vector_deinit(&drawer->chain);
}

/* Guides take half of the line at most: the outer ones give way to their number. */
static void draw_guides(struct tree_drawer *drawer, const struct outline_line *line)
{
    struct page *page = drawer->page;
    if (line->forks_off)
        drawer->open_forks[line->level - 1] = !line->is_last_fork;

    size_t level = 0, max_levels = MAX(page_room(page) / 2 / GUIDE_COLUMNS, LEVELS_FOR_NUMBER + 2);
    if (line->level > max_levels) {
        size_t shift = (max_levels - LEVELS_FOR_NUMBER) / 2, hidden = (line->level - shift - 1) / shift * shift;
        size_t end = page->column + (size_t)LEVELS_FOR_NUMBER * GUIDE_COLUMNS;
        page_printf(page, STYLE_FAINT, "+%zu", hidden);
        page_pad(page, end);
        level = hidden;
    }
    for (; level < line->level; level++) {
        bool open = drawer->open_forks[level];
        if (line->forks_off && level == line->level - 1)
            page_printf(page, STYLE_FAINT, "%s ", open ? page_sign(page, "├", "+") : page_sign(page, "└", "`"));
        else
            page_printf(page, STYLE_FAINT, "%s ", open ? page_sign(page, "│", "|") : " ");
    }
}

static size_t repeat_columns(const struct link *link)
{
    return link->calls > 1 ? strlen(" (x)") + strlen(quantity_count(link->calls).text) : 0;
}

static struct error *collect_chain(struct tree_drawer *drawer, const struct outline_line *line)
{
    drawer->chain.count = 0;
    for (uint32_t node = line->last;; node = drawer->tree->nodes.items[node].parent) {
        const struct view_frame *frame = call_tree_frame(drawer->tree, node);
        if (!drawer->chain.count || drawer->chain.items[drawer->chain.count - 1].frame != frame)
            TRY_ALLOC(VECTOR_PUSH(&drawer->chain, (struct link){frame}));
        drawer->chain.items[drawer->chain.count - 1].calls++;
        if (node == line->first)
            break;
    }
    VECTOR_EACH(link, &drawer->chain)
        link->columns = frame_short_columns(drawer->page, link->frame) + repeat_columns(link);
    return NULL;
}

static void draw_link(struct tree_drawer *drawer, const struct link *link, size_t columns)
{
    struct page *page = drawer->page;
    draw_frame_name(page, link->frame, columns - MIN(columns, repeat_columns(link)));
    if (link->calls > 1)
        page_printf(page, STYLE_FAINT, " (%s%s)", page_sign(page, "×", "x"), quantity_count(link->calls).text);
}

static void draw_arrow(struct tree_drawer *drawer)
{
    page_printf(drawer->page, STYLE_FAINT, "%s", drawer->arrow);
}

static size_t count_calls(const struct link *from, const struct link *until)
{
    size_t calls = 0;
    for (; from > until; from--)
        calls += from->calls;
    return calls;
}

/* With its arrow. */
static size_t gap_columns(size_t calls)
{
    return strlen("( more)") + strlen(quantity_count((double)calls).text) + ARROW_COLUMNS;
}

static void draw_gap(struct tree_drawer *drawer, size_t calls)
{
    page_printf(drawer->page, STYLE_FAINT, "(%s more)", quantity_count((double)calls).text);
}

/*
 * Draws the start of a chain that is too long for its line, and returns the link with which it goes on. The last call
 * has first claim on the room, then the first call, then those nearest the last.
 */
static const struct link *draw_shortened_start(struct tree_drawer *drawer, const struct link *first,
                                               const struct link *last)
{
    struct page *page = drawer->page;
    size_t gap = gap_columns(count_calls(first, last));
    if (page_room(page) < gap + MIN_NAME_COLUMNS) {
        page_printf(page, STYLE_FAINT, "%s ", page_sign(page, "…", ".."));
        return last;
    }
    size_t spare = page_room(page) - ARROW_COLUMNS - (first - last > 1 ? gap : 0);
    size_t first_columns = MIN(first->columns, spare - MIN(last->columns, spare * 2 / 3));
    if (first_columns >= MIN(first->columns, MIN_NAME_COLUMNS + repeat_columns(first))) {
        draw_link(drawer, first--, first_columns);
        draw_arrow(drawer);
    }
    const struct link *resumed = last;
    for (size_t needed = gap + last->columns; resumed < first; resumed++) {
        needed += resumed[1].columns + ARROW_COLUMNS;
        if (needed - (resumed + 1 == first ? gap : 0) > page_room(page))
            break;
    }
    if (resumed < first) {
        draw_gap(drawer, count_calls(first, resumed));
        draw_arrow(drawer);
    }
    return resumed;
}

static size_t chain_columns(const struct link *first, const struct link *last)
{
    size_t columns = last->columns;
    for (; first > last; first--)
        columns += first->columns + ARROW_COLUMNS;
    return columns;
}

static void draw_links(struct tree_drawer *drawer, const struct link *first, const struct link *last,
                       size_t spare_columns)
{
    struct page *page = drawer->page;
    for (; first > last; first--) {
        draw_link(drawer, first, first->columns);
        draw_arrow(drawer);
    }
    draw_link(drawer, last, page->columns ? page_room(page) - spare_columns : SIZE_MAX);
}

/* Among callers the nearest matter most, so a long chain of them loses its end. */
static void draw_nearest_callers(struct tree_drawer *drawer, const struct link *first, const struct link *last)
{
    struct page *page = drawer->page;
    size_t gap = gap_columns(count_calls(first - 1, last) + last->calls);
    if (page_room(page) < gap + MIN_NAME_COLUMNS) {
        draw_links(drawer, first, first, strlen(" .."));
        page_printf(page, STYLE_FAINT, " %s", page_sign(page, "…", ".."));
        return;
    }
    const struct link *shown = first;
    while (chain_columns(first, shown - 1) + gap <= page_room(page))
        shown--;
    draw_links(drawer, first, shown, gap);
    draw_arrow(drawer);
    draw_gap(drawer, count_calls(shown - 1, last) + last->calls);
}

static void draw_chain(struct tree_drawer *drawer)
{
    const struct link *last = drawer->chain.items, *first = last + drawer->chain.count - 1;
    if (first == last || chain_columns(first, last) <= page_room(drawer->page))
        draw_links(drawer, first, last, 0);
    else if (drawer->kind == TREE_CALLERS)
        draw_nearest_callers(drawer, first, last);
    else
        draw_links(drawer, draw_shortened_start(drawer, first, last), last, 0);
}

/* The node whose numbers a line bears: the one at the end of its chain that is never left out. */
static const struct call_node *measured_node(const struct tree_drawer *drawer, const struct outline_line *line)
{
    return &drawer->tree->nodes.items[drawer->kind == TREE_CALLERS ? line->first : line->last];
}

/* The neighbours of a small function have shares too small to tell apart, so they get their costs as well. */
static int measure_costs(const struct tree_drawer *drawer, const struct outline *outline)
{
    if (drawer->kind == TREE_WHOLE || page_width(drawer->page) < NARROW_PAGE_COLUMNS)
        return 0;
    const struct view *view = drawer->tree->view;
    size_t columns = MIN(strlen(view->metric), MAX_METRIC_COLUMNS);
    VECTOR_EACH(line, &outline->lines) {
        size_t length = strlen(quantity_of(measured_node(drawer, line)->total, view->unit).text);
        columns = MAX(columns, length);
    }
    return (int)columns;
}

static void draw_tree_heading(struct tree_drawer *drawer, const struct outline *outline)
{
    static const char *const titles[] = {
        [TREE_WHOLE] = "call tree", [TREE_CALLEES] = "callees", [TREE_CALLERS] = "callers"};
    struct page *page = drawer->page;
    const struct view *view = drawer->tree->view;
    page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "total");
    if (drawer->cost_columns)
        page_printf(page, STYLE_FAINT, "%*.*s  ", drawer->cost_columns, MAX_METRIC_COLUMNS, view->metric);
    if (drawer->kind != TREE_CALLERS)
        page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "self");

    const char *title = titles[drawer->kind];
    double percent = 100 * outline->min_cost / view->total;
    if (outline->pruned && percent > 0 && percent < 99)
        page_wrap(page, STYLE_FAINT, page->column, "%s, without calls below %.2g%%", title, percent);
    else
        page_wrap(page, STYLE_FAINT, page->column, "%s%s", title, outline->pruned ? ", without the smaller calls" : "");
    page_end_line(page);
}

static void draw_numbers(struct tree_drawer *drawer, const struct call_node *node)
{
    const struct view *view = drawer->tree->view;
    draw_share(drawer->page, view, node->total, false);
    if (drawer->cost_columns)
        page_printf(drawer->page, STYLE_PLAIN, "%*s  ", drawer->cost_columns,
                    quantity_of(node->total, view->unit).text);
    if (drawer->kind != TREE_CALLERS)
        draw_share(drawer->page, view, node->self, true);
}

struct error *draw_tree(struct page *page, const struct call_tree *tree, const struct outline *outline,
                        enum tree_kind kind)
{
    const char *arrow = kind == TREE_CALLERS ? page_sign(page, " ← ", " < ") : page_sign(page, " → ", " > ");
    CLEANUP(tree_drawer_deinit) struct tree_drawer drawer = {page, tree, kind, arrow};
    TRY_ALLOC(drawer.open_forks = calloc(tree->max_depth + 1, sizeof(bool)));
    drawer.cost_columns = measure_costs(&drawer, outline);
    draw_tree_heading(&drawer, outline);
    VECTOR_EACH(line, &outline->lines) {
        draw_numbers(&drawer, measured_node(&drawer, line));
        draw_guides(&drawer, line);
        if (!line->forks_off && line != outline->lines.items) /* not indented, so that a deep stack fits */
            page_printf(page, STYLE_FAINT, "%s", arrow + 1);
        TRY(collect_chain(&drawer, line));
        draw_chain(&drawer);
        page_end_line(page);
    }
    if (outline->cut_short) {
        page_printf(page, STYLE_FAINT, "%*s  (more, past --limit)", SHARE_COLUMNS, "");
        page_end_line(page);
    }
    return NULL;
}
