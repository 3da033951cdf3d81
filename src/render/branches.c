#include "render/branches.h"

#include <inttypes.h>
#include <stdio.h>

#include "render/cells.h"

enum {
    USUAL_ROWS = 15,
    LEAST_PLACE_COLUMNS = 12,
    MEAN_COLUMNS = 7,
};

/* The symbol that has a location's line, or NULL. */
static const struct profile_symbol *source_of(const struct view *view, const struct profile_location *location)
{
    if (!location->symbol_count)
        return NULL;
    size_t depth = view->selection.no_inline ? 0 : location->symbol_count - 1;
    const struct profile_symbol *symbol = &view->profile->symbols.items[location->first_symbol + depth];
    return symbol->file && symbol->line ? symbol : NULL;
}

static void append_function(struct buffer *name, const struct view *view, const struct profile_location *location)
{
    const struct profile *profile = view->profile;
    demangle_as(view->selection.demangle, profile_string(profile, profile->symbols.items[location->first_symbol].name),
                name);
    buffer_printf(name, "%s", profile_location_is_kernel(profile, location) ? KERNEL_SUFFIX : "");
}

static const char *path_of(const struct profile *profile, const struct profile_location *location)
{
    return profile_string(profile, profile->binaries.items[location->binary].path);
}

/* An instruction as it is shown: "main+0x2c" or "libfoo.so+0x1230", and " (app.c:12)" if that is known. */
struct place {
    struct buffer name, line;
    enum style style;
};

struct drawer {
    struct page *page;
    const struct branch_table *table;
    size_t limit;
    int count_columns;
    size_t first_columns; /* of the first of each row's two places */
    struct place place;
};

static void drawer_deinit(struct drawer *drawer)
{
    buffer_deinit(&drawer->place.name);
    buffer_deinit(&drawer->place.line);
}

static const struct place *describe(struct drawer *drawer, uint32_t row)
{
    const struct view *view = drawer->table->view;
    const struct profile_location *location = &view->profile->locations.items[row];
    struct place *place = &drawer->place;
    buffer_clear(&place->name);
    buffer_clear(&place->line);
    bool is_kernel = profile_location_is_kernel(view->profile, location);
    place->style = is_kernel ? STYLE_KERNEL : STYLE_PLAIN;
    if (location->symbol_count) {
        append_function(&place->name, view, location);
        buffer_printf(&place->name, "+0x%" PRIx64, location->address - location->function_start);
    } else if (is_kernel || !location->binary) {
        buffer_printf(&place->name, "0x%" PRIx64 "%s", location->address, is_kernel ? KERNEL_SUFFIX : "");
    } else {
        buffer_printf(&place->name, "%s+0x%" PRIx64, path_base_name(path_of(view->profile, location)),
                      location->address);
    }
    const struct profile_symbol *source = source_of(view, location);
    if (source)
        buffer_printf(&place->line, " (%s:%" PRIu32 ")", path_base_name(profile_string(view->profile, source->file)),
                      source->line);
    return place;
}

static void measure_first(struct drawer *drawer, uint32_t location)
{
    const struct place *place = describe(drawer, location);
    size_t columns =
        page_measure(drawer->page, buffer_text(&place->name)) + page_measure(drawer->page, buffer_text(&place->line));
    drawer->first_columns = MAX(drawer->first_columns, columns);
}

/* The line goes first, if there is no room for both. */
static void draw_place(struct drawer *drawer, uint32_t location, size_t columns)
{
    struct page *page = drawer->page;
    const struct place *place = describe(drawer, location);
    size_t start = page->column;
    page_fit(page, place->style, buffer_text(&place->name), columns);
    if (page->column - start + page_measure(page, buffer_text(&place->line)) <= columns)
        page_fit(page, STYLE_FAINT, buffer_text(&place->line), columns);
}

static size_t first_width(const struct drawer *drawer)
{
    size_t half = MAX(page_room(drawer->page) / 2, LEAST_PLACE_COLUMNS + 1) - 1;
    return MAX(drawer->page->columns ? MIN(drawer->first_columns, half) : drawer->first_columns, strlen("from"));
}

static void end_heading(struct drawer *drawer)
{
    page_printf(drawer->page, STYLE_FAINT, "%-*s  to", (int)MIN(first_width(drawer), (size_t)KIB), "from");
    page_end_line(drawer->page);
}

static void end_row(struct drawer *drawer, uint32_t first, uint32_t second)
{
    struct page *page = drawer->page;
    size_t columns = MIN(first_width(drawer), (size_t)KIB), next = page->column + columns + 2;
    draw_place(drawer, first, columns);
    page_pad(page, next);
    draw_place(drawer, second, page->columns ? MAX(page_room(page), LEAST_PLACE_COLUMNS) : SIZE_MAX);
    page_end_line(page);
}

static void begin_part(struct drawer *drawer, const char *title)
{
    page_end_line(drawer->page);
    page_printf(drawer->page, STYLE_STRONG, "%s", title);
    page_end_line(drawer->page);
    drawer->first_columns = 0;
}

static void end_part(struct drawer *drawer, size_t count)
{
    if (count <= drawer->limit)
        return;
    page_printf(drawer->page, STYLE_FAINT, "and %s more", quantity_count((double)(count - drawer->limit)).text);
    page_end_line(drawer->page);
}

static void draw_count(struct drawer *drawer, uint64_t count)
{
    page_printf(drawer->page, STYLE_PLAIN, "%*s  ", drawer->count_columns, quantity_count((double)count).text);
}

static void draw_part_of(struct drawer *drawer, uint64_t part, uint64_t whole)
{
    page_printf(drawer->page, STYLE_PLAIN, "%*s  ", SHARE_COLUMNS, quantity_share((double)part, (double)whole).text);
}

static void draw_branches(struct drawer *drawer, const struct branch_row *rows, size_t count, bool by_misses)
{
    const struct branch_counts *all = &drawer->table->all_branches;
    begin_part(drawer, by_misses ? "Most mispredicted" : "Most taken");
    for (size_t i = 0; i < MIN(count, drawer->limit); i++)
        measure_first(drawer, rows[i].from);
    page_printf(drawer->page, STYLE_FAINT, "%*s  %*s  %*s  ", SHARE_COLUMNS, "share", drawer->count_columns,
                by_misses ? "misses" : "taken", SHARE_COLUMNS, "missed");
    end_heading(drawer);
    for (size_t i = 0; i < MIN(count, drawer->limit); i++) {
        const struct branch_counts *counts = &rows[i].counts;
        uint64_t own = by_misses ? counts->mispredicted : counts->taken;
        draw_part_of(drawer, own, by_misses ? all->mispredicted : all->taken);
        draw_count(drawer, own);
        draw_part_of(drawer, counts->mispredicted, counts->judged);
        end_row(drawer, rows[i].from, rows[i].to);
    }
    end_part(drawer, count);
}

static int compare_misses(const void *left, const void *right)
{
    const struct branch_row *a = left, *b = right;
    if (a->counts.mispredicted != b->counts.mispredicted)
        return COMPARE(b->counts.mispredicted, a->counts.mispredicted);
    if (a->counts.taken != b->counts.taken)
        return COMPARE(a->counts.taken, b->counts.taken);
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static struct error *draw_misses(struct drawer *drawer)
{
    CLEANUP(vector_deinit) VECTOR(struct branch_row) missed = {0};
    VECTOR_EACH(row, &drawer->table->branches)
        TRY_ALLOC(!row->counts.mispredicted || VECTOR_PUSH(&missed, *row));
    VECTOR_SORT(&missed, compare_misses);
    if (missed.count)
        draw_branches(drawer, missed.items, missed.count, true);
    return NULL;
}

static void draw_blocks(struct drawer *drawer)
{
    const struct branch_table *table = drawer->table;
    bool is_timed = table->all_blocks.timed;
    size_t count = MIN(table->blocks.count, drawer->limit);
    begin_part(drawer, is_timed ? "Blocks with the most cycles" : "Blocks that ran most");
    for (size_t i = 0; i < count; i++)
        measure_first(drawer, table->blocks.items[i].start);
    page_printf(drawer->page, STYLE_FAINT, "%*s  %*s  %*s  ", SHARE_COLUMNS, "share", drawer->count_columns, "runs",
                MEAN_COLUMNS, "cycles");
    end_heading(drawer);
    for (size_t i = 0; i < count; i++) {
        const struct block_row *row = &table->blocks.items[i];
        char mean[32] = "-";
        if (row->counts.timed)
            snprintf(mean, sizeof(mean), "%.1f", (double)row->counts.cycles / (double)row->counts.timed);
        if (is_timed)
            draw_part_of(drawer, row->counts.cycles, row->counts.timed ? table->all_blocks.cycles : 0);
        else
            draw_part_of(drawer, row->counts.runs, table->all_blocks.runs);
        draw_count(drawer, row->counts.runs);
        page_printf(drawer->page, STYLE_PLAIN, "%*s  ", MEAN_COLUMNS, mean);
        end_row(drawer, row->start, row->end);
    }
    end_part(drawer, table->blocks.count);
}

static void draw_summary(struct page *page, const struct branch_table *table)
{
    const struct branch_counts *all = &table->all_branches;
    page_wrap(page, STYLE_PLAIN, 0, "%s taken branch%s in %s sample%s of %s", quantity_count((double)all->taken).text,
              all->taken == 1 ? "" : "es", quantity_count((double)table->samples).text, plural(table->samples),
              table->view->metric);
    if (all->judged)
        page_wrap(page, STYLE_PLAIN, 0, ", %s mispredicted",
                  quantity_share((double)all->mispredicted, (double)all->judged).text);
    page_end_line(page);
    if (!all->taken)
        CAVEAT(page, "The selection leaves no branches.");
    if (!table->view->profile->info.complete)
        CAVEAT(page, "The end of the recording is missing.");
    if (all->taken && !all->judged)
        CAVEAT(page, "The records do not say which branches were mispredicted.");
    if (all->taken && !table->blocks.count && !table->broken_pairs)
        CAVEAT(page, "There are no blocks: they take records of every kind of branch.");
    if (table->blocks.count && !table->all_blocks.timed)
        CAVEAT(page, "The records have no cycles.");
    uint64_t pairs = table->all_blocks.runs + table->broken_pairs;
    if (table->broken_pairs * 100 > pairs)
        CAVEAT(page, "%s of neighbouring records have no block between them, as after an interrupt.",
               quantity_share((double)table->broken_pairs, (double)pairs).text);
}

struct error *branches_draw(struct page *page, const struct branch_table *table, size_t limit)
{
    draw_summary(page, table);
    if (!table->branches.count)
        return NULL;
    size_t count_columns = MAX(strlen(quantity_count((double)table->all_branches.taken).text), strlen("misses"));
    CLEANUP(drawer_deinit) struct drawer drawer = {page, table, limit ? limit : USUAL_ROWS, (int)count_columns};
    draw_branches(&drawer, table->branches.items, table->branches.count, false);
    TRY(draw_misses(&drawer));
    if (table->blocks.count)
        draw_blocks(&drawer);
    TRY_ALLOC(!drawer.place.name.failed && !drawer.place.line.failed);
    page_end_line(page);
    page_wrap(page, STYLE_FAINT, 0,
              "Missed is the share of a branch's records that were mispredicted; one that is not taken leaves no "
              "record. A block runs from a branch's target to the next taken branch, in so many cycles on average.");
    page_end_line(page);
    return NULL;
}

static void write_place(struct json *json, const char *key, const struct view *view, uint32_t row, struct buffer *name)
{
    const struct profile_location *location = &view->profile->locations.items[row];
    const struct profile_symbol *source = source_of(view, location);
    char address[24];
    snprintf(address, sizeof(address), "0x%" PRIx64, location->address);
    json_open_object(json, key);
    json_string(json, "binary", location->binary ? path_of(view->profile, location) : NULL);
    json_string(json, "address", address);
    if (location->symbol_count) {
        buffer_clear(name);
        append_function(name, view, location);
        json_text(json, "function", buffer_text(name));
        json_integer(json, "offset", location->address - location->function_start);
    }
    if (source) {
        json_string(json, "file", profile_string(view->profile, source->file));
        json_integer(json, "line", source->line);
    }
    json_close_object(json);
}

static void write_if_known(struct json *json, const char *key, uint64_t value, bool is_known)
{
    if (is_known)
        json_integer(json, key, value);
    else
        json_string(json, key, NULL);
}

static void write_branch_counts(struct json *json, const struct branch_counts *counts)
{
    json_integer(json, "taken", counts->taken);
    json_integer(json, "judged", counts->judged);
    write_if_known(json, "mispredicted", counts->mispredicted, counts->judged);
}

static void write_block_counts(struct json *json, const struct block_counts *counts)
{
    json_integer(json, "runs", counts->runs);
    json_integer(json, "timed_runs", counts->timed);
    write_if_known(json, "cycles", counts->cycles, counts->timed);
}

struct error *branches_write(struct json *json, const struct branch_table *table, size_t limit)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    json_integer(json, "branch_samples", table->samples);
    write_branch_counts(json, &table->all_branches);
    write_block_counts(json, &table->all_blocks);
    json_integer(json, "broken_pairs", table->broken_pairs);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(table->branches.count, limit); i++) {
        const struct branch_row *row = &table->branches.items[i];
        json_open_object(json, NULL);
        write_place(json, "from", table->view, row->from, &name);
        write_place(json, "to", table->view, row->to, &name);
        json_string(json, "kind", branch_kind_name(row->kind));
        write_branch_counts(json, &row->counts);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "blocks");
    for (size_t i = 0; i < MIN(table->blocks.count, limit); i++) {
        const struct block_row *row = &table->blocks.items[i];
        json_open_object(json, NULL);
        write_place(json, "from", table->view, row->start, &name);
        write_place(json, "to", table->view, row->end, &name);
        write_block_counts(json, &row->counts);
        json_close_object(json);
    }
    json_close_array(json);
    TRY_ALLOC(!name.failed);
    return NULL;
}
