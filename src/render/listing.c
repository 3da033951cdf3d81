#include "render/listing.h"

#include "render/cells.h"

#define COLD_SHARE 0.005

enum {
    MIN_HOTTEST = 8, /* rows that are shown even if cold */
    ABSOLUTE_COLUMNS = 8,
    TAB_COLUMNS = 4,
    MAX_SOURCE_COLUMNS = 240, /* where the page has no edge */
};

static int cost_columns(const struct listing *listing)
{
    return listing->options->absolute ? ABSOLUTE_COLUMNS : SHARE_COLUMNS;
}

struct quantity listing_cost(const struct listing *listing, double cost)
{
    const struct annotation *annotation = listing->annotation;
    return listing->options->absolute ? quantity_of(cost, annotation->view->unit)
                                      : quantity_share(cost, annotation->cost.total);
}

static void draw_cost(const struct listing *listing, double cost)
{
    bool is_hot = cost != 0 && cost >= HOT_SHARE * listing->annotation->cost.total;
    page_printf(listing->page, is_hot ? STYLE_HOT : STYLE_PLAIN, "%*s ", cost_columns(listing),
                cost == 0 ? "" : listing_cost(listing, cost).text);
}

void listing_draw_costs(const struct listing *listing, double self, double other)
{
    draw_cost(listing, self);
    draw_cost(listing, other);
}

void listing_draw_headings(const struct listing *listing, const char *self, const char *other)
{
    page_printf(listing->page, STYLE_FAINT, "%*s %*s ", cost_columns(listing), self, cost_columns(listing), other);
}

void listing_draw_fold(struct page *page, size_t count, const char *noun)
{
    page_printf(page, STYLE_FAINT, " %s %s %s%s", page_sign(page, "⋮", "..."), quantity_count((double)count).text, noun,
                plural(count));
    page_end_line(page);
}

size_t listing_indent(struct text line)
{
    size_t columns = 0;
    for (size_t i = 0; i < line.length; i++) {
        if (line.bytes[i] != ' ' && line.bytes[i] != '\t')
            return columns;
        columns += line.bytes[i] == ' ' ? 1 : TAB_COLUMNS - columns % TAB_COLUMNS;
    }
    return SIZE_MAX;
}

void listing_draw_source(struct page *page, enum style style, struct text line, size_t indent)
{
    size_t start = page->column, edge = page->columns ? page->columns : start + MAX_SOURCE_COLUMNS;
    size_t own_indent = listing_indent(line);
    if (own_indent == SIZE_MAX || start >= edge)
        return;
    while (line.bytes[0] == ' ' || line.bytes[0] == '\t')
        line = text_after(line, 1);
    page_pad(page, start + MIN(own_indent - MIN(own_indent, indent), (edge - start) / 2));
    line.length = MIN(line.length, 8 * (edge - start)); /* more than fits, whatever the characters */
    while (page->column < edge) {
        const char *tab = memchr(line.bytes, '\t', line.length);
        size_t length = tab ? (size_t)(tab - line.bytes) : line.length;
        if (!page_cut(page, style, (struct text){line.bytes, length}, edge - page->column) || !tab)
            return;
        page_pad(page, MIN(edge, page->column + TAB_COLUMNS - (page->column - start) % TAB_COLUMNS));
        line = text_after(line, length + 1);
    }
}

struct weighed_row {
    double weight;
    size_t row;
};

static int compare_rows(const void *left, const void *right)
{
    const struct weighed_row *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->row, b->row);
}

struct error *listing_fold(const double *weights, size_t count, struct fold_rule rule, bool *shown)
{
    CLEANUP(vector_deinit) VECTOR(struct weighed_row) rows = {0};
    double sum = 0;
    for (size_t row = 0; row < count; row++)
        sum += weights[row];
    for (size_t row = 0; row < count; row++)
        if (weights[row] > 0)
            TRY_ALLOC(VECTOR_PUSH(&rows, (struct weighed_row){weights[row], row}));
    VECTOR_SORT(&rows, compare_rows);
    for (size_t i = 0; i < MIN(rows.count, rule.hottest); i++) {
        if (i >= MIN_HOTTEST && rows.items[i].weight < COLD_SHARE * sum)
            break;
        size_t hot = rows.items[i].row;
        for (size_t row = hot - MIN(hot, rule.context); row < MIN(count, hot + rule.context + 1); row++)
            shown[row] = true;
    }
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && !shown[end])
            end++;
        if (end - start < rule.min_gap)
            memset(shown + start, true, end - start);
    }
    return NULL;
}
