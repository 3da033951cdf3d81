#include "analysis/trace/drops.h"

#include "render/trace/tables.h"
#include "render/wait_words.h"

enum {
    USUAL_ROWS = 20,
    COUNT_COLUMNS = 10,
    PROTOCOL_COLUMNS = 8,
    MAX_REASON_COLUMNS = 30,
};

static void draw_count(struct page *page, const struct drop_table *table, const struct drop_row *row)
{
    page_printf(page, STYLE_PLAIN, "%*s  %*s  ", COUNT_COLUMNS, quantity_count((double)row->count).text, SHARE_COLUMNS,
                quantity_share((double)row->count, (double)table->count).text);
}

static void draw_places(struct page *page, const struct drop_table *table, size_t limit)
{
    size_t count = MIN(table->rows.all.count, limit), width = table->has_reasons ? strlen("reason") : 0;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, page_measure(page, table->rows.all.items[i].reason));
    width = MIN(width, (size_t)MAX_REASON_COLUMNS);
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "%*s  %*s  %-*s  %-*s", COUNT_COLUMNS, "packets", SHARE_COLUMNS, "share",
                PROTOCOL_COLUMNS, "protocol", (int)(width ? width + 2 : 0), width ? "reason" : "");
    size_t place_column = page->column;
    page_printf(page, STYLE_FAINT, "place");
    page_end_line(page);
    for (const struct drop_row *row = table->rows.all.items; row < table->rows.all.items + count; row++) {
        draw_count(page, table, row);
        page_printf(page, STYLE_PLAIN, "%-*s  ", PROTOCOL_COLUMNS, row->protocol.bytes);
        page_fit(page, STYLE_STRONG, row->reason, width);
        page_pad(page, place_column);
        page_fit_line(page, STYLE_KERNEL, row->place);
        page_end_line(page);
    }
    draw_left_out(page, table->rows.all.count, limit);
}

/* Sums that only repeat the rows, or the total, are left out. */
static void draw_sums(struct page *page, const struct drop_table *table, const struct drop_rows *rows,
                      const char *title, size_t limit)
{
    if (rows->all.count < 2 || rows->all.count == table->rows.all.count)
        return;
    draw_section(page, STYLE_STRONG, title, NULL);
    for (const struct drop_row *row = rows->all.items; row < rows->all.items + MIN(rows->all.count, limit); row++) {
        draw_count(page, table, row);
        page_fit_line(page, STYLE_PLAIN, rows == &table->reasons ? row->reason : row->protocol);
        page_end_line(page);
    }
    draw_left_out(page, rows->all.count, limit);
}

static void draw_table(struct page *page, const struct drop_table *table, size_t limit)
{
    page_end_line(page);
    page_wrap(page, STYLE_STRONG, 0, "%s packet%s dropped", quantity_count((double)table->count).text,
              plural(table->count));
    page_end_line(page);
    if (!table->count)
        return;
    if (!table->has_reasons)
        CAVEAT(page, "The trace has no reasons: Linux gives them since 5.17.");
    if (table->unplaced_count)
        CAVEAT(page, "The trace has no symbol for the place of %s of them.",
               quantity_count((double)table->unplaced_count).text);
    draw_places(page, table, limit);
    draw_sums(page, table, &table->reasons, "By reason", limit);
    draw_sums(page, table, &table->protocols, "By protocol", limit);
}

static void write_rows(struct json *json, const char *key, const struct drop_table *table, const struct drop_rows *rows,
                       size_t limit)
{
    json_open_array(json, key);
    for (size_t i = 0; i < MIN(rows->all.count, limit); i++) {
        const struct drop_row *row = &rows->all.items[i];
        json_open_object(json, NULL);
        if (rows != &table->protocols)
            json_string(json, "reason", table->has_reasons ? row->reason.bytes : NULL);
        if (rows == &table->rows)
            json_text(json, "place", row->place);
        if (rows != &table->reasons)
            json_text(json, "protocol", row->protocol);
        json_integer(json, "count", row->count);
        json_integer(json, "first_ns", row->first_ns);
        json_integer(json, "last_ns", row->last_ns);
        json_close_object(json);
    }
    json_close_array(json);
}

static struct error *report_drops(const struct trace_report *report)
{
    CLEANUP(drop_table_deinit) struct drop_table table = {0};
    TRY(drop_table_init(&table, report->scope));
    if (report->page) {
        draw_table(report->page, &table, report->limit ? report->limit : USUAL_ROWS);
        return NULL;
    }
    size_t limit = report->limit ? report->limit : SIZE_MAX;
    json_integer(report->json, "count", table.count);
    json_integer(report->json, "without_symbol", table.unplaced_count);
    write_rows(report->json, "rows", &table, &table.rows, limit);
    write_rows(report->json, "reasons", &table, &table.reasons, limit);
    write_rows(report->json, "protocols", &table, &table.protocols, limit);
    return NULL;
}

const struct trace_table trace_drops_table = {
    .summary = "dropped packets, by reason and place",
    .needs = (const char *const[]){"kfree_skb", NULL},
    .preset = "net",
    .report = report_drops,
};
