#include "render/tables.h"

#include <math.h>

#include "render/quantity.h"

#define HOT_SHARE 0.05

enum {
    SHARE_COLUMNS = 6,
    MAX_BINARY_COLUMNS = 24,
    MIN_NAME_COLUMNS = 20,
    GUIDE_COLUMNS = 2,
    GAP_COLUMNS = 16, /* for " > (12345 more)" */
};

static enum style frame_style(const struct view_frame *frame)
{
    static const enum style styles[] = {
        [FRAME_PROCESS] = STYLE_STRONG, [FRAME_THREAD] = STYLE_STRONG,  [FRAME_USER] = STYLE_PLAIN,
        [FRAME_KERNEL] = STYLE_KERNEL,  [FRAME_MARKER] = STYLE_WARNING, [FRAME_UNNAMED] = STYLE_PLAIN};
    return styles[frame->kind];
}

static void draw_share(struct page *page, const struct view *view, double cost, bool is_self)
{
    enum style style = is_self && cost >= HOT_SHARE * view->total ? STYLE_HOT : STYLE_PLAIN;
    page_printf(page, style, "%*s  ", SHARE_COLUMNS,
                is_self && cost == 0 ? "" : quantity_share(cost, view->total).text);
}

static struct text binary_name(const struct view_frame *frame)
{
    return text_of(frame->several_binaries ? "(several)" : path_base_name(frame->binary));
}

struct function_columns {
    int value;
    size_t binary;
};

static struct function_columns measure_functions(struct page *page, const struct view *view,
                                                 const struct function_cost *functions, size_t count)
{
    size_t value = MIN(strlen(view->metric), 12), binary = 0;
    for (const struct function_cost *function = functions; function < functions + count; function++) {
        size_t value_columns = strlen(quantity_of(function->self, view->unit).text);
        size_t binary_columns = page_measure(page, binary_name(function->frame));
        value = MAX(value, value_columns);
        binary = MAX(binary, binary_columns);
    }
    /* On a narrow page, the function's name matters more. */
    size_t binary_limit = page_width(page) < 72 ? 0 : MIN(MAX_BINARY_COLUMNS, page_width(page) / 5);
    return (struct function_columns){(int)value, MIN(binary ? MAX(binary, strlen("binary")) : 0, binary_limit)};
}

static void draw_binary(struct page *page, struct text name, size_t columns)
{
    size_t end = page->column + columns + 2;
    if (columns) {
        page_fit(page, STYLE_FAINT, name, columns);
        page_pad(page, end);
    }
}

void draw_functions(struct page *page, const struct view *view, const struct function_table *table, size_t count)
{
    const struct function_cost *functions = table->functions.items;
    if (!count)
        return;
    struct function_columns columns = measure_functions(page, view, functions, count);
    page_printf(page, STYLE_FAINT, "%*s  %*.12s  %*s  ", SHARE_COLUMNS, "self", columns.value, view->metric,
                SHARE_COLUMNS, "total");
    draw_binary(page, text_of("binary"), columns.binary);
    page_printf(page, STYLE_FAINT, "function");
    page_end_line(page);

    for (const struct function_cost *function = functions; function < functions + count; function++) {
        draw_share(page, view, function->self, true);
        page_printf(page, STYLE_PLAIN, "%*s  ", columns.value,
                    function->self == 0 ? "" : quantity_of(function->self, view->unit).text);
        draw_share(page, view, function->total, false);
        draw_binary(page, binary_name(function->frame), columns.binary);
        page_fit_line(page, frame_style(function->frame), function->frame->name);
        page_end_line(page);
    }
    size_t left_out = table->functions.count - count;
    if (left_out) {
        double self = 0;
        for (size_t row = count; row < table->functions.count; row++)
            self += functions[row].self;
        page_printf(page, STYLE_FAINT, "%*s  in %s more function%s", SHARE_COLUMNS,
                    quantity_share(self, view->total).text, quantity_count((double)left_out).text, plural(left_out));
        page_end_line(page);
    }
}

/* One function in a chain, which may call itself. */
struct link {
    const struct view_frame *frame;
    uint32_t calls;
    size_t columns;
};

struct tree_drawer {
    struct page *page;
    const struct call_tree *tree;
    const char *arrow;
    VECTOR(bool) open_forks;   /* for each level above this line, whether another of its branches is still to come */
    VECTOR(struct link) chain; /* of this line, from its end to its start */
};

static void tree_drawer_deinit(struct tree_drawer *drawer)
{
    vector_deinit(&drawer->open_forks);
    vector_deinit(&drawer->chain);
}

/* Guides take half of the line at most: the outer ones give way to their number. */
static struct error *draw_guides(struct tree_drawer *drawer, const struct outline_line *line)
{
    struct page *page = drawer->page;
    drawer->open_forks.count = line->level - line->forks_off;
    if (line->forks_off)
        TRY_ALLOC(VECTOR_PUSH(&drawer->open_forks, !line->is_last_fork));

    size_t level = 0, max_levels = (page_width(page) - page->column) / 2 / GUIDE_COLUMNS;
    if (line->level > max_levels) {
        size_t shift = max_levels / 2, hidden = (line->level - shift - 1) / shift * shift;
        size_t end = page->column + (size_t)3 * GUIDE_COLUMNS;
        page_printf(page, STYLE_FAINT, "+%zu", hidden);
        page_pad(page, end);
        level = hidden;
    }
    for (; level < line->level; level++) {
        bool open = drawer->open_forks.items[level];
        if (line->forks_off && level == line->level - 1)
            page_printf(page, STYLE_FAINT, "%s ", open ? page_sign(page, "├", "+") : page_sign(page, "└", "`"));
        else
            page_printf(page, STYLE_FAINT, "%s ", open ? page_sign(page, "│", "|") : " ");
    }
    return NULL;
}

static size_t repeat_columns(const struct link *link)
{
    return link->calls > 1 ? strlen(" (x)") + strlen(quantity_count(link->calls).text) : 0;
}

static struct error *collect_chain(struct tree_drawer *drawer, const struct outline_line *line)
{
    drawer->chain.count = 0;
    for (uint32_t node = line->last; node >= line->first; node = drawer->tree->nodes.items[node].parent) {
        const struct view_frame *frame = call_tree_frame(drawer->tree, node);
        if (!drawer->chain.count || drawer->chain.items[drawer->chain.count - 1].frame != frame)
            TRY_ALLOC(VECTOR_PUSH(&drawer->chain, (struct link){frame}));
        drawer->chain.items[drawer->chain.count - 1].calls++;
    }
    VECTOR_EACH(link, &drawer->chain)
        link->columns = page_measure(drawer->page, link->frame->name) + repeat_columns(link);
    return NULL;
}

static void draw_link(struct tree_drawer *drawer, const struct link *link, size_t columns)
{
    struct page *page = drawer->page;
    page_fit(page, frame_style(link->frame), link->frame->name, columns - MIN(columns, repeat_columns(link)));
    if (link->calls > 1)
        page_printf(page, STYLE_FAINT, " (%s%s)", page_sign(page, "×", "x"), quantity_count(link->calls).text);
}

/* Always shows a chain's last call and, room allowing, its first; then as many of the later ones as fit. */
static void draw_chain(struct tree_drawer *drawer)
{
    struct page *page = drawer->page;
    const struct link *last = drawer->chain.items, *first = last + drawer->chain.count - 1;
    size_t room = page_width(page) - MIN(page->column, page_width(page)),
           arrow = page_measure(page, text_of(drawer->arrow));
    size_t needed = last->columns;
    for (const struct link *link = first; link > last; link--)
        needed += link->columns + arrow;

    const struct link *resumed = first;
    if (first > last && needed > room) {
        size_t spare = room - MIN(room, arrow + (first - last > 1 ? GAP_COLUMNS : 0));
        size_t first_columns = MIN(first->columns, MAX(spare / 2, spare - MIN(spare, last->columns)));
        spare -= MIN(spare, first_columns + last->columns);
        for (resumed = last; resumed + 1 < first && resumed[1].columns + arrow <= spare; resumed++)
            spare -= resumed[1].columns + arrow;
        bool shows_first = first_columns >= MIN(first->columns, MIN_NAME_COLUMNS / 2);
        if (shows_first) {
            draw_link(drawer, first, first_columns);
            page_printf(page, STYLE_FAINT, "%s", drawer->arrow);
        }
        size_t hidden = 0;
        for (const struct link *link = first - shows_first; link > resumed; link--)
            hidden += link->calls;
        if (hidden)
            page_printf(page, STYLE_FAINT, "(%zu more)%s", hidden, drawer->arrow);
    }
    for (; resumed > last; resumed--) {
        draw_link(drawer, resumed, resumed->columns);
        page_printf(page, STYLE_FAINT, "%s", drawer->arrow);
    }
    bool fits_edge = page->columns || first > last;
    draw_link(drawer, last, fits_edge ? page_width(page) - MIN(page->column, page_width(page)) : SIZE_MAX);
}

static void draw_tree_heading(struct page *page, const struct view *view, const struct outline *outline,
                              const char *title, bool upside_down)
{
    page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "total");
    if (!upside_down)
        page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "self");
    size_t indent = page->column;
    double percent = 100 * outline->min_cost / view->total;
    if (outline->pruned && percent > 0 && isfinite(percent))
        page_wrap(page, STYLE_FAINT, indent, "%s, without calls below %.*g%%", title, percent < 99 ? 2 : 3, percent);
    else
        page_wrap(page, STYLE_FAINT, indent, "%s%s", title, outline->pruned ? ", without the smallest calls" : "");
    page_end_line(page);
}

struct error *draw_tree(struct page *page, const struct call_tree *tree, const struct outline *outline,
                        const char *title, bool upside_down)
{
    const char *arrow = upside_down ? page_sign(page, " ← ", " < ") : page_sign(page, " → ", " > ");
    CLEANUP(tree_drawer_deinit) struct tree_drawer drawer = {page, tree, arrow};
    draw_tree_heading(page, tree->view, outline, title, upside_down);
    VECTOR_EACH(line, &outline->lines) {
        const struct call_node *last = &tree->nodes.items[line->last];
        draw_share(page, tree->view, last->total, false);
        if (!upside_down)
            draw_share(page, tree->view, last->self, true);
        TRY(draw_guides(&drawer, line));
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
