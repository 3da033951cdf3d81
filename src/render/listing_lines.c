/* The function's source with a cost for each line, and then the hottest lines of what is inlined into it. */
#include <inttypes.h>
#include <math.h>

#include "render/cells.h"
#include "render/listing.h"
#include "render/listing_words.h"

#define MIN_INLINED_SHARE 0.01

enum {
    WHOLE_LINES = 40, /* so few are never folded */
    CONTEXT_LINES = 2,
    MAX_INLINED_LINES = 12,
    NUMBER_COLUMNS = 5,
};

struct line_list {
    VECTOR(struct annotated_line) lines;
};

static enum style line_style(const struct listing *listing, const struct key_cost *cost)
{
    if (!cost->sampled)
        return STYLE_FAINT;
    return cost->total >= HOT_SHARE * listing->annotation->cost.total ? STYLE_STRONG : STYLE_PLAIN;
}

static void draw_line(const struct listing *listing, const struct annotated_line *line, size_t indent)
{
    struct text text;
    listing_draw_costs(listing, line->cost.self, line->cost.total);
    if (line->place.line)
        page_printf(listing->page, STYLE_FAINT, " %*" PRIu32 "  ", NUMBER_COLUMNS, line->place.line);
    else
        page_printf(listing->page, STYLE_FAINT, " %*s  (code without a line)", NUMBER_COLUMNS, "");
    if (source_file_line(line->place.file, line->place.line, &text))
        listing_draw_source(listing->page, line_style(listing, &line->cost), text, indent);
    page_end_line(listing->page);
}

static void widen_span(const struct annotation *annotation, const struct source_place *place,
                       const struct source_file *file, uint32_t *first, uint32_t *last)
{
    if (place->function == annotation->name && place->file == file && place->line) {
        *first = MIN(*first, place->line);
        *last = MAX(*last, place->line);
    }
}

/* Every line of the file from the function's first code to its last, where the file is there; and those with cost. */
static struct error *list_own_lines(const struct annotation *annotation, struct source_file *file,
                                    struct line_list *list)
{
    uint32_t first = UINT32_MAX, last = 0;
    VECTOR_EACH(line, &annotation->lines)
        widen_span(annotation, &line->place, file, &first, &last);
    VECTOR_EACH(body, &annotation->bodies) {
        VECTOR_EACH(place, &body->places)
            widen_span(annotation, place, file, &first, &last);
    }
    first -= MIN(first - 1, CONTEXT_LINES);
    last = (uint32_t)MIN((uint64_t)last + 1, file->line_starts.count);
    for (uint32_t number = first; number <= last; number++)
        TRY_ALLOC(VECTOR_PUSH(&list->lines, (struct annotated_line){{annotation->name, file, number}}));
    size_t span = list->lines.count;
    VECTOR_EACH(line, &annotation->lines) {
        if (line->place.function != annotation->name || line->place.file != file)
            continue;
        if (span && line->place.line - first < span)
            list->lines.items[line->place.line - first] = *line;
        else
            TRY_ALLOC(VECTOR_PUSH(&list->lines, *line));
    }
    return NULL;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(((const struct annotated_line *)left)->place.line,
                   ((const struct annotated_line *)right)->place.line);
}

static size_t common_indent(const struct line_list *list, const bool *shown)
{
    size_t indent = SIZE_MAX;
    struct text text;
    for (size_t row = 0; row < list->lines.count; row++) {
        const struct source_place *place = &list->lines.items[row].place;
        size_t own = shown[row] && source_file_line(place->file, place->line, &text) ? listing_indent(text) : SIZE_MAX;
        indent = MIN(indent, own);
    }
    return indent;
}

static void draw_folded(const struct listing *listing, const struct line_list *list, const bool *shown)
{
    size_t indent = common_indent(list, shown);
    for (size_t row = 0; row < list->lines.count;) {
        if (shown[row]) {
            draw_line(listing, &list->lines.items[row++], indent);
            continue;
        }
        struct key_cost sum = {0};
        size_t start = row;
        for (; row < list->lines.count && !shown[row]; row++) {
            sum.self += list->lines.items[row].cost.self;
            sum.total += list->lines.items[row].cost.total;
        }
        listing_draw_costs(listing, sum.self, sum.total);
        listing_draw_fold(listing->page, row - start, "line");
    }
}

static struct error *draw_own_lines(const struct listing *listing, struct source_file *file)
{
    CLEANUP(vector_deinit) struct line_list list = {0};
    TRY(list_own_lines(listing->annotation, file, &list));
    VECTOR_SORT(&list.lines, compare_numbers);
    size_t count = list.lines.count;
    AUTO_FREE double *weights = calloc(count + 1, sizeof(*weights));
    AUTO_FREE bool *shown = calloc(count + 1, sizeof(*shown));
    TRY_ALLOC(weights && shown);
    for (size_t row = 0; row < count; row++)
        weights[row] = fabs(list.lines.items[row].cost.total);
    bool whole = listing->options->all || count <= WHOLE_LINES;
    struct fold_rule rule = {20, file->problem.length ? 0 : CONTEXT_LINES,
                             whole                  ? SIZE_MAX
                             : file->problem.length ? 2
                                                    : 4};
    TRY(listing_fold(weights, count, rule, shown));

    page_end_line(listing->page);
    listing_draw_headings(listing, "self", "total");
    page_printf(listing->page, STYLE_FAINT, " %*s  ", NUMBER_COLUMNS, "line");
    page_fit_line(listing->page, STYLE_STRONG, file->found.length ? buffer_text(&file->found) : text_of(file->path));
    page_end_line(listing->page);
    draw_folded(listing, &list, shown);
    return NULL;
}

static void draw_named_line(const struct listing *listing, const struct annotated_line *line, bool is_call_site)
{
    struct page *page = listing->page;
    const struct source_place *place = &line->place;
    listing_draw_costs(listing, is_call_site ? 0 : line->cost.self, line->cost.total);
    page_printf(page, STYLE_PLAIN, " ");
    size_t start = page->column;
    page_fit(page, STYLE_FAINT, text_of(place->file ? path_base_name(place->file->path) : "(no line)"),
             page_room(page) / 2);
    if (place->line)
        page_printf(page, STYLE_FAINT, ":%" PRIu32, place->line);
    page_printf(page, STYLE_FAINT, " in ");
    page_fit_line(page, STYLE_KERNEL, is_call_site ? text_of(place->function) : short_name(place->function));
    page_end_line(page);
    struct text text;
    if (source_file_line(place->file, place->line, &text)) {
        page_pad(page, start + 4);
        listing_draw_source(page, line_style(listing, &line->cost), text, SIZE_MAX);
        page_end_line(page);
    }
}

static int compare_self(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    return a->cost.self != b->cost.self ? COMPARE(b->cost.self, a->cost.self) : COMPARE(b->cost.total, a->cost.total);
}

/* Call sites come in the order of total cost, and have no other. Other lines come in that of self cost. */
static void draw_hottest(const struct listing *listing, const struct annotated_line *lines, size_t count,
                         bool are_call_sites)
{
    if (!count)
        return;
    page_end_line(listing->page);
    listing_draw_headings(listing, are_call_sites ? "" : "self", "total");
    page_printf(listing->page, STYLE_STRONG, " %s", are_call_sites ? "inlined at" : "lines of inlined calls");
    page_end_line(listing->page);
    double rest = 0, least = MIN_INLINED_SHARE * listing->annotation->cost.total;
    size_t drawn = 0;
    for (size_t row = 0; row < count; row++) {
        double weight = are_call_sites ? lines[row].cost.total : lines[row].cost.self;
        if (listing->options->all || row == 0 || (row < MAX_INLINED_LINES && weight >= least)) {
            draw_named_line(listing, &lines[row], are_call_sites);
            drawn++;
        } else {
            rest += weight;
        }
    }
    if (drawn < count) {
        listing_draw_costs(listing, are_call_sites ? 0 : rest, are_call_sites ? rest : 0);
        listing_draw_fold(listing->page, count - drawn, "more line");
    }
}

struct error *listing_draw_lines(const struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    CLEANUP(map_deinit) struct map drawn = {0};
    CLEANUP(vector_deinit) struct line_list inlined = {0};
    const struct annotated_line *unplaced = NULL;
    VECTOR_EACH(line, &annotation->lines) {
        struct source_file *file = line->place.file;
        if (line->place.function != annotation->name) {
            if (line->cost.self_samples)
                TRY_ALLOC(VECTOR_PUSH(&inlined.lines, *line));
        } else if (!file) {
            unplaced = line;
        } else if (!map_get(&drawn, (uintptr_t)file)) {
            TRY_ALLOC(map_put(&drawn, (uintptr_t)file, line));
            TRY(draw_own_lines(listing, file));
        }
    }
    if (unplaced && drawn.count)
        draw_line(listing, unplaced, 0);
    VECTOR_SORT(&inlined.lines, compare_self);
    draw_hottest(listing, inlined.lines.items, inlined.lines.count, false);
    draw_hottest(listing, annotation->call_sites.items, annotation->call_sites.count, true);
    return NULL;
}
