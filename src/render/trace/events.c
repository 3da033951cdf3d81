/* `--table events` */
#include <math.h>

#include "base/clock.h"
#include "render/cells.h"
#include "render/info_cells.h"
#include "render/trace/facts.h"
#include "render/trace/tables.h"

enum {
    SPLIT_ROWS = 40,
    MAX_NAME_COLUMNS = 44,
};

static double rate_hz(const struct trace_scope *scope, uint64_t count)
{
    return (double)count * SECOND_NS / (double)MAX(scope->range.until_ns - scope->range.from_ns, (uint64_t)1);
}

static struct quantity rate_words(const struct trace_scope *scope, uint64_t count)
{
    double rate = rate_hz(scope, count);
    return quantity_count(rate >= 10 ? round(rate) : round(rate * 100) / 100);
}

static struct text task_name(const struct trace_report *report, const struct event_count *row)
{
    bool is_process = report->split == TRACE_SPLIT_PROCESS;
    return (is_process ? trace_process_name : trace_thread_name)(report->scope->profile, row->tid);
}

static void draw_owner(const struct trace_report *report, const struct event_count *row)
{
    if (report->split == TRACE_SPLIT_CPU) {
        page_printf(report->page, STYLE_PLAIN, "%u", row->id);
        return;
    }
    page_fit(report->page, STYLE_PLAIN, task_name(report, row), MAX_NAME_COLUMNS);
    page_printf(report->page, STYLE_FAINT, "%s(%u)", task_name(report, row).length ? " " : "", row->id);
}

static void draw_rows(const struct trace_report *report, const struct event_counts *counts, size_t shown)
{
    static const char *const owners[] = {
        [TRACE_SPLIT_CPU] = "CPU", [TRACE_SPLIT_PROCESS] = "process", [TRACE_SPLIT_THREAD] = "thread"};
    struct page *page = report->page;
    const struct event_count *rows = counts->rows.items;
    int count_columns = (int)MAX(strlen("count"), strlen(COUNT(rows->count)));
    int rate_columns = (int)MAX(strlen("a second"), strlen(rate_words(report->scope, rows->count).text));
    size_t name_columns = strlen("event");
    for (size_t i = 0; i < shown; i++)
        name_columns = MAX(name_columns, strlen(rows[i].type->system) + 1 + strlen(rows[i].type->name));
    name_columns = MIN(name_columns, (size_t)MAX_NAME_COLUMNS);

    page_printf(page, STYLE_FAINT, "%*s  %*s  %*s  ", count_columns, "count", SHARE_COLUMNS, "share", rate_columns,
                "a second");
    size_t owner_column = page->column + name_columns + 2;
    page_printf(page, STYLE_FAINT, "event");
    if (report->split) {
        page_pad(page, owner_column);
        page_printf(page, STYLE_FAINT, "%s", owners[report->split]);
    }
    page_end_line(page);
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (const struct event_count *row = rows; row < rows + shown; row++) {
        page_printf(page, STYLE_PLAIN, "%*s  %*s  %*s  ", count_columns, COUNT(row->count), SHARE_COLUMNS,
                    SHARE(row->count, counts->total), rate_columns, rate_words(report->scope, row->count).text);
        buffer_clear(&name);
        trace_type_describe(&name, row->type);
        if (report->split) {
            page_fit(page, STYLE_PLAIN, buffer_text(&name), name_columns);
            page_pad(page, owner_column);
            draw_owner(report, row);
        } else {
            page_fit_line(page, STYLE_PLAIN, buffer_text(&name));
        }
        page_end_line(page);
    }
}

static void draw(const struct trace_report *report, const struct event_counts *counts)
{
    struct page *page = report->page;
    size_t limit = report->limit ? report->limit : report->split ? SPLIT_ROWS : SIZE_MAX;
    size_t shown = MIN(counts->rows.count, limit), left_out = counts->rows.count - shown;
    page_end_line(page);
    if (shown)
        draw_rows(report, counts, shown);
    else if (report->scope->trace->events.count)
        CAVEAT(page, "The selection leaves no events.");
    else
        CAVEAT(page, "None of the events that were asked for happened.");
    if (left_out) {
        page_wrap(page, STYLE_FAINT, 0, "and %s more; --limit 0 shows all", COUNT(left_out));
        page_end_line(page);
    }
}

static void write_rows(const struct trace_report *report, const struct event_counts *counts)
{
    struct json *json = report->json;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(counts->rows.count, report->limit ? report->limit : SIZE_MAX); i++) {
        const struct event_count *row = &counts->rows.items[i];
        buffer_clear(&name);
        trace_type_describe(&name, row->type);
        json_open_object(json, NULL);
        json_text(json, "name", buffer_text(&name));
        json_integer(json, "count", row->count);
        json_number(json, "per_second", round(rate_hz(report->scope, row->count) * 1000) / 1000);
        if (report->split == TRACE_SPLIT_CPU) {
            json_integer(json, "cpu", row->id);
        } else if (report->split) {
            bool is_process = report->split == TRACE_SPLIT_PROCESS;
            json_integer(json, is_process ? "pid" : "tid", row->id);
            json_text(json, is_process ? "process" : "thread", task_name(report, row));
        }
        json_close_object(json);
    }
    json_close_array(json);
    json->buffer->failed |= name.failed;
}

static struct error *report_events(const struct trace_report *report)
{
    CLEANUP(event_counts_deinit) struct event_counts counts = {0};
    TRY(event_counts_init(&counts, report->scope, report->split));
    (report->page ? draw : write_rows)(report, &counts);
    return NULL;
}

const struct trace_table trace_events_table = {
    .summary = "how many there were of each event; --by cpu, process or thread",
    .splits = TRACE_SPLITS_BY(CPU) | TRACE_SPLITS_BY(PROCESS) | TRACE_SPLITS_BY(THREAD),
    .report = report_events,
};
