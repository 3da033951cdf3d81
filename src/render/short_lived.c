#include <math.h>

#include "render/heap_cells.h"
#include "render/heap_tables.h"

enum {
    SIZE_COLUMNS = 9,
    LIFETIME_COLUMNS = 8,
    USUAL_ROWS = 20,
};

static struct quantity calls_of(const struct short_lived_sums *sums)
{
    return quantity_count(round(sums->calls.value));
}

static void draw_heading(struct page *page, const struct short_lived_table *table)
{
    const struct profile_info *info = &table->heap->view.profile->info;
    const struct short_lived_sums *sums = &table->sums;
    CLEANUP(buffer_deinit) struct buffer sampling = {0};
    heap_describe_sampling(&sampling, info);
    if (table->rows.count)
        page_wrap(page, STYLE_PLAIN, 0, "%s allocations (%s of all) and %s were",
                  heap_phrase(calls_of(sums), "", sums->calls).text,
                  quantity_share(sums->calls.value, sums->all_calls).text,
                  heap_phrase(quantity_size(sums->bytes.value), "", sums->bytes).text);
    else
        page_wrap(page, STYLE_PLAIN, 0, "no block was");
    page_wrap(page, STYLE_PLAIN, 0, " freed within %s%s", quantity_duration(SHORT_LIFE_NS).text,
              buffer_string(&sampling));
    page_end_line(page);
    heap_draw_caveats(page, table->heap);
}

static void draw_row(struct page *page, const struct sited_heap *heap, const struct short_lived *row, int call_columns)
{
    const struct short_lived_sums *sums = &row->sums;
    heap_draw_cell(page, heap, STYLE_PLAIN, call_columns, calls_of(sums).text, sums->calls);
    heap_draw_cell(page, heap, STYLE_PLAIN, SIZE_COLUMNS, quantity_size(sums->bytes.value).text, sums->bytes);
    page_printf(page, STYLE_PLAIN, "%*s  %*s  %*s  ", SHARE_COLUMNS,
                quantity_share(sums->calls.value, sums->all_calls).text, SIZE_COLUMNS,
                quantity_size((double)row->size_bytes).text, LIFETIME_COLUMNS,
                quantity_duration((double)row->lifetime_ns).text);
}

void short_lived_draw(struct page *page, const struct short_lived_table *table, size_t limit)
{
    draw_heading(page, table);
    if (!table->rows.count)
        return;
    int call_columns = (int)MAX(strlen(calls_of(&table->sums).text), strlen("calls"));
    page_end_line(page);
    heap_draw_cell(page, table->heap, STYLE_FAINT, call_columns, "calls", (struct estimate){0});
    heap_draw_cell(page, table->heap, STYLE_FAINT, SIZE_COLUMNS, "bytes", (struct estimate){0});
    page_printf(page, STYLE_FAINT, "%*s  %*s  %*s", SHARE_COLUMNS, "short", SIZE_COLUMNS, "size", LIFETIME_COLUMNS,
                "lifetime");
    page_end_line(page);
    size_t count = MIN(table->rows.count, limit ? limit : USUAL_ROWS);
    for (size_t i = 0; i < count; i++) {
        draw_row(page, table->heap, &table->rows.items[i], call_columns);
        heap_draw_place(page, table->heap, table->rows.items[i].place, 1, limit ? SIZE_MAX : PLACE_LINES);
    }
    if (count < table->rows.count) {
        page_printf(page, STYLE_FAINT, "and %s more", quantity_count((double)(table->rows.count - count)).text);
        page_end_line(page);
    }
    page_end_line(page);
    page_wrap(page, STYLE_FAINT, 0,
              "Short is their share of the stack's calls. Size and lifetime are medians; a lifetime includes "
              "some of the time that recording the block took.");
    page_end_line(page);
}

static void write_sums(struct json *json, const struct sited_heap *heap, const struct short_lived_sums *sums)
{
    heap_write_estimate(json, heap, "calls", sums->calls);
    heap_write_estimate(json, heap, "bytes", sums->bytes);
    json_number(json, "all_calls", round(sums->all_calls));
}

void short_lived_write(struct json *json, const struct short_lived_table *table, size_t limit)
{
    json_open_object(json, NULL);
    heap_write_recording(json, table->heap);
    json_integer(json, "within_ns", SHORT_LIFE_NS);
    write_sums(json, table->heap, &table->sums);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(table->rows.count, limit); i++) {
        const struct short_lived *row = &table->rows.items[i];
        json_open_object(json, NULL);
        write_sums(json, table->heap, &row->sums);
        json_integer(json, "median_size_bytes", row->size_bytes);
        json_integer(json, "median_lifetime_ns", row->lifetime_ns);
        heap_write_place(json, table->heap, row->place);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}
