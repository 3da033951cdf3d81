#include "analysis/trace/workqueues.h"

#include <inttypes.h>

#include "render/latencies.h"
#include "render/trace/tables.h"
#include "render/wait_words.h"

enum {
    USUAL_ROWS = 12,
    USUAL_WORST = 3,
};

static void draw_work(struct page *page, struct text function, struct text workqueue)
{
    page_fit_line(page, STYLE_KERNEL, function);
    if (workqueue.length && page_measure(page, workqueue) + 2 <= page_room(page)) {
        page_pad(page, page->column + 2);
        page_fit_line(page, STYLE_FAINT, workqueue);
    }
}

static int compare_queued(const void *first, const void *second)
{
    const struct work_row *a = *(const struct work_row *const *)first, *b = *(const struct work_row *const *)second;
    return a->queued.total_ns != b->queued.total_ns ? COMPARE(b->queued.total_ns, a->queued.total_ns) : COMPARE(a, b);
}

static void draw_rows(struct page *page, const struct workqueue_table *table, bool is_running, size_t limit)
{
    CLEANUP(vector_deinit) VECTOR(const struct work_row *) rows = {0};
    VECTOR_EACH(row, &table->rows) {
        if ((is_running ? row->running : row->queued).count > 0)
            page->text.failed |= !VECTOR_PUSH(&rows, row);
    }
    if (!rows.count)
        return;
    if (!is_running)
        VECTOR_SORT(&rows, compare_queued);
    draw_section(page, STYLE_STRONG, is_running ? "Running" : "Queued",
                 is_running ? "with any time that it slept" : NULL);
    latencies_draw_titles(page);
    page_printf(page, STYLE_FAINT, "function, workqueue");
    page_end_line(page);
    for (size_t i = 0; i < MIN(rows.count, limit); i++) {
        latencies_draw(page, is_running ? &rows.items[i]->running : &rows.items[i]->queued);
        draw_work(page, rows.items[i]->function, rows.items[i]->workqueue);
        page_end_line(page);
    }
    draw_left_out(page, rows.count, limit);
}

static void draw_counts_alone(struct page *page, const struct workqueue_table *table, size_t limit)
{
    draw_section(page, STYLE_STRONG, "Queued", "but no worker was seen: that takes a trace of the whole machine");
    for (size_t i = 0; i < MIN(table->rows.count, limit); i++) {
        const struct work_row *row = &table->rows.items[i];
        page_printf(page, STYLE_PLAIN, "%*s  ", COST_COLUMNS, quantity_count((double)row->count).text);
        draw_work(page, row->function, row->workqueue);
        page_end_line(page);
    }
    draw_left_out(page, table->rows.count, limit);
}

static void draw_worst(struct page *page, const char *title, const struct work_spans *spans, size_t limit)
{
    if (spans->all.count)
        draw_section(page, STYLE_STRONG, title, NULL);
    for (size_t i = 0; i < MIN(spans->all.count, limit); i++) {
        const struct work_span *span = &spans->all.items[spans->all.count - 1 - i];
        page_printf(page, STYLE_PLAIN, "%*s  ", COST_COLUMNS, quantity_duration((double)span->length_ns).text);
        draw_work(page, span->function, span->workqueue);
        draw_phrase(page, STYLE_FAINT, "at %.3f s, on CPU %" PRIu32, (double)span->start_ns / 1e9, span->cpu);
        if (span->tid)
            draw_phrase(page, STYLE_FAINT, "in thread %" PRIu32, span->tid);
        page_end_line(page);
    }
}

static void draw_table(struct page *page, const struct workqueue_table *table, size_t limit)
{
    page_end_line(page);
    page_wrap(page, STYLE_STRONG, 0, "%s work item%s", quantity_count((double)table->count).text, plural(table->count));
    page_end_line(page);
    if (table->unqueued_count || table->unstarted_count || table->unended_count)
        CAVEAT(page, "Not seen, and so not timed: the queueing of %s, the start of %s (or cancelled), the end of %s.",
               quantity_count((double)table->unqueued_count).text, quantity_count((double)table->unstarted_count).text,
               quantity_count((double)table->unended_count).text);
    size_t rows = limit ? limit : USUAL_ROWS, worst = limit ? limit : USUAL_WORST;
    if (table->count && table->count == table->unstarted_count)
        draw_counts_alone(page, table, rows);
    draw_rows(page, table, true, rows);
    draw_rows(page, table, false, rows);
    draw_worst(page, "Longest running", &table->running, worst);
    draw_worst(page, "Longest queued", &table->queued, worst);
}

static void write_work(struct json *json, struct text function, struct text workqueue)
{
    json_text(json, "function", function);
    json_string(json, "workqueue", workqueue.length ? workqueue.bytes : NULL);
}

static void write_worst(struct json *json, const char *key, const struct work_spans *spans, size_t limit)
{
    json_open_array(json, key);
    for (size_t i = 0; i < MIN(spans->all.count, limit); i++) {
        const struct work_span *span = &spans->all.items[spans->all.count - 1 - i];
        json_open_object(json, NULL);
        write_work(json, span->function, span->workqueue);
        json_integer(json, "time_ns", span->start_ns);
        json_integer(json, "length_ns", span->length_ns);
        json_integer(json, "tid", span->tid);
        json_integer(json, "cpu", span->cpu);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_table(struct json *json, const struct workqueue_table *table, size_t limit)
{
    json_integer(json, "count", table->count);
    json_integer(json, "without_queueing", table->unqueued_count);
    json_integer(json, "without_start", table->unstarted_count);
    json_integer(json, "without_end", table->unended_count);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(table->rows.count, limit ? limit : SIZE_MAX); i++) {
        const struct work_row *row = &table->rows.items[i];
        json_open_object(json, NULL);
        write_work(json, row->function, row->workqueue);
        json_integer(json, "count", row->count);
        latencies_write(json, "queued", &row->queued);
        latencies_write(json, "running", &row->running);
        json_close_object(json);
    }
    json_close_array(json);
    write_worst(json, "longest_running", &table->running, limit ? limit : USUAL_WORST);
    write_worst(json, "longest_queued", &table->queued, limit ? limit : USUAL_WORST);
}

static struct error *report_workqueues(const struct trace_report *report)
{
    CLEANUP(workqueue_table_deinit) struct workqueue_table table = {0};
    TRY(workqueue_table_init(&table, report->scope));
    if (report->page)
        draw_table(report->page, &table, report->limit);
    else
        write_table(report->json, &table, report->limit);
    return NULL;
}

const struct trace_table trace_workqueues_table = {
    .summary = "how long the kernel's work was queued, and ran",
    .needs = (const char *const[]){"workqueue_queue_work", "workqueue_execute_start", NULL},
    .preset = "workqueue",
    .report = report_workqueues,
};
