#include "render/breakdown.h"

#include <inttypes.h>

#include "render/cells.h"

enum {
    ID_COLUMNS = 7, /* Linux counts to 4,194,304 */
    TASK_NAME_COLUMNS = 15,
    PART_COLUMNS = 8,
    WIDE_PAGE_COLUMNS = 100, /* has room for a task's total beside its parts */
};

static int widen(int columns, const struct view *view, double value)
{
    return MAX(columns, (int)strlen(quantity_of(value, view->unit).text));
}

static int metric_columns(const struct view *view)
{
    return (int)MIN(strlen(view->metric), MAX_METRIC_COLUMNS);
}

static struct text name_or_none(const struct view *view, uint32_t string)
{
    return string ? view->profile->strings.items[string] : text_of("(none)");
}

static void draw_rest(struct page *page, const struct view *view, size_t count, double cost)
{
    if (!count)
        return;
    page_printf(page, STYLE_FAINT, "%*s  in %s more", SHARE_COLUMNS, quantity_share(cost, view->total).text,
                quantity_count((double)count).text);
    page_end_line(page);
}

void breakdown_draw_binaries(struct page *page, const struct view *view, const struct binary_table *table, size_t limit)
{
    const struct binary_cost *costs = table->binaries.items;
    size_t count = MIN(table->binaries.count, limit);
    int columns = metric_columns(view);
    for (size_t row = 0; row < count; row++)
        columns = widen(columns, view, costs[row].self);
    page_printf(page, STYLE_FAINT, "%*s  %*.*s  %*s  binary", SHARE_COLUMNS, "self", columns, MAX_METRIC_COLUMNS,
                view->metric, SHARE_COLUMNS, "total");
    page_end_line(page);

    for (const struct binary_cost *cost = costs; cost < costs + count; cost++) {
        const struct profile_binary *binary = &view->profile->binaries.items[cost->binary];
        draw_share(page, view, cost->self, true);
        page_printf(page, STYLE_PLAIN, "%*s  ", columns,
                    cost->self == 0 ? "" : quantity_of(cost->self, view->unit).text);
        draw_share(page, view, cost->total, false);
        page_fit_line(page, binary->flags & BINARY_KERNEL ? STYLE_KERNEL : STYLE_PLAIN,
                      name_or_none(view, binary->path));
        page_end_line(page);
    }
    double rest = 0;
    for (size_t row = count; row < table->binaries.count; row++)
        rest += costs[row].self;
    draw_rest(page, view, table->binaries.count - count, rest);
}

static const char *place_of(const struct line_cost *line, struct buffer *place)
{
    buffer_clear(place);
    buffer_printf(place, "%s", *line->file ? path_base_name(line->file) : "(no line)");
    if (line->line)
        buffer_printf(place, ":%" PRIu32, line->line);
    return buffer_string(place);
}

static void draw_line(struct page *page, const struct line_cost *line, const char *place, size_t place_columns)
{
    size_t end = page->column + place_columns + 2;
    if (line->function) {
        page_fit(page, *line->file ? STYLE_PLAIN : STYLE_FAINT, text_of(place),
                 page->columns ? place_columns : SIZE_MAX);
        page_pad(page, MAX(end, page->column + 2));
        page_fit_line(page, frame_style(line->function), line->function->name);
    } else if (*line->file) {
        page_fit_line(page, STYLE_PLAIN, text_of(line->file));
    } else {
        page_printf(page, STYLE_FAINT, "(no source) ");
        page_fit_line(page, STYLE_FAINT, text_of(path_base_name(line->binary)));
    }
    page_end_line(page);
}

void breakdown_draw_lines(struct page *page, const struct view *view, const struct line_table *table, size_t limit)
{
    const struct line_cost *lines = table->lines.items;
    size_t count = MIN(table->lines.count, limit), place_columns = 0;
    if (!count)
        return;
    CLEANUP(buffer_deinit) struct buffer place = {0};
    int columns = metric_columns(view);
    for (size_t row = 0; row < count; row++) {
        size_t needed = page_measure(page, text_of(place_of(&lines[row], &place)));
        place_columns = MIN(MAX(place_columns, needed), page_width(page) / 3);
        columns = widen(columns, view, lines[row].cost.self);
    }
    page_printf(page, STYLE_FAINT, "%*s  %*.*s  %*s  ", SHARE_COLUMNS, "self", columns, MAX_METRIC_COLUMNS,
                view->metric, SHARE_COLUMNS, "total");
    if (lines->function)
        page_printf(page, STYLE_FAINT, "%-*s  ", (int)place_columns, "line");
    page_printf(page, STYLE_FAINT, "%s", lines->function ? "function" : "file");
    page_end_line(page);

    for (const struct line_cost *line = lines; line < lines + count; line++) {
        draw_share(page, view, line->cost.self, true);
        page_printf(page, STYLE_PLAIN, "%*s  ", columns,
                    line->cost.self == 0 ? "" : quantity_of(line->cost.self, view->unit).text);
        draw_share(page, view, line->cost.total, false);
        draw_line(page, line, place_of(line, &place), place_columns);
    }
    double rest = 0;
    for (size_t row = count; row < table->lines.count; row++)
        rest += lines[row].cost.self;
    draw_rest(page, view, table->lines.count - count, rest);
    page->text.failed |= place.failed;
}

static void draw_id(struct page *page, uint32_t id)
{
    if (id)
        page_printf(page, STYLE_FAINT, "%*" PRIu32 "  ", ID_COLUMNS, id);
    else
        page_pad(page, page->column + ID_COLUMNS + 2);
}

static bool shows_process_of_thread(const struct page *page, bool by_thread)
{
    return by_thread && page_width(page) >= NARROW_PAGE_COLUMNS;
}

static void draw_task(struct page *page, const struct view *view, const struct profile_thread *task, bool by_thread)
{
    draw_id(page, by_thread ? task->tid : task->pid);
    if (shows_process_of_thread(page, by_thread)) {
        draw_id(page, task->pid);
        size_t end = page->column + TASK_NAME_COLUMNS + 2;
        page_fit(page, STYLE_PLAIN, name_or_none(view, task->process_name), TASK_NAME_COLUMNS);
        page_pad(page, end);
    }
    page_fit_line(page, STYLE_PLAIN, name_or_none(view, by_thread ? task->thread_name : task->process_name));
    page_end_line(page);
}

static void draw_part(struct page *page, const struct view *view, enum style style, double cost)
{
    page_printf(page, style, "%*s  ", PART_COLUMNS, cost == 0 ? "" : quantity_of(cost, view->unit).text);
}

static bool has_cpu_time(const struct view *view)
{
    return strcmp(view->metric, METRIC_WAIT) != 0;
}

static void draw_parts_heading(struct page *page, const struct view *view)
{
    if (has_cpu_time(view))
        page_printf(page, STYLE_FAINT, "%*s  ", PART_COLUMNS, "cpu");
    page_printf(page, STYLE_FAINT, "%*s  %*s  ", PART_COLUMNS, "runnable", PART_COLUMNS, "blocked");
}

static void draw_parts(struct page *page, const struct view *view, const struct task_cost *cost)
{
    bool hot = cost->cpu >= HOT_SHARE * (view->total - view->waiting);
    if (has_cpu_time(view))
        draw_part(page, view, hot ? STYLE_HOT : STYLE_PLAIN, cost->cpu);
    draw_part(page, view, cause_style(CAUSE_CPU), cost->runnable);
    draw_part(page, view, STYLE_PLAIN, cost->blocked);
}

void breakdown_draw_tasks(struct page *page, const struct view *view, const struct task_table *table, size_t limit)
{
    const struct task_cost *costs = table->tasks.items;
    size_t count = MIN(table->tasks.count, limit);
    int columns = metric_columns(view);
    for (size_t row = 0; row < count; row++)
        columns = widen(columns, view, costs[row].total);
    bool shows_parts = view->wait_samples;
    bool shows_total = !shows_parts || page_width(page) >= (table->by_thread ? WIDE_PAGE_COLUMNS : NARROW_PAGE_COLUMNS);
    if (shows_total)
        page_printf(page, STYLE_FAINT, "%*s  %*.*s  ", SHARE_COLUMNS, "total", columns, MAX_METRIC_COLUMNS,
                    view->metric);
    if (shows_parts)
        draw_parts_heading(page, view);
    page_printf(page, STYLE_FAINT, "%*s  ", ID_COLUMNS, table->by_thread ? "tid" : "pid");
    if (shows_process_of_thread(page, table->by_thread))
        page_printf(page, STYLE_FAINT, "%*s  %-*s  ", ID_COLUMNS, "pid", TASK_NAME_COLUMNS, "process");
    page_printf(page, STYLE_FAINT, "%s", table->by_thread ? "thread" : "process");
    page_end_line(page);

    for (const struct task_cost *cost = costs; cost < costs + count; cost++) {
        if (shows_total) {
            draw_share(page, view, cost->total, !shows_parts);
            page_printf(page, STYLE_PLAIN, "%*s  ", columns, quantity_of(cost->total, view->unit).text);
        }
        if (shows_parts)
            draw_parts(page, view, cost);
        draw_task(page, view, &cost->task, table->by_thread);
    }
    double rest = 0;
    for (size_t row = count; row < table->tasks.count; row++)
        rest += costs[row].total;
    draw_rest(page, view, table->tasks.count - count, rest);
}

static size_t count_values(const struct label_table *table, size_t first)
{
    size_t end = first;
    while (end < table->labels.count && table->labels.items[end].key.bytes == table->labels.items[first].key.bytes)
        end++;
    return end - first;
}

static void draw_values(struct page *page, const struct view *view, const struct label_cost *costs, size_t count,
                        size_t limit)
{
    int columns = metric_columns(view);
    for (size_t row = 0; row < MIN(count, limit); row++)
        columns = widen(columns, view, costs[row].total);
    page_printf(page, STYLE_FAINT, "%*s  %*.*s  ", SHARE_COLUMNS, "total", columns, MAX_METRIC_COLUMNS, view->metric);
    page_fit_line(page, STYLE_STRONG, costs->key);
    page_end_line(page);

    for (const struct label_cost *cost = costs; cost < costs + MIN(count, limit); cost++) {
        draw_share(page, view, cost->total, true);
        page_printf(page, STYLE_PLAIN, "%*s  ", columns, quantity_of(cost->total, view->unit).text);
        page_fit_line(page, STYLE_PLAIN, cost->value);
        if (cost->unit.length) {
            page_pad(page, page->column + 1);
            page_fit_line(page, STYLE_FAINT, cost->unit);
        }
        page_end_line(page);
    }
    double rest = 0;
    for (size_t row = limit; row < count; row++)
        rest += costs[row].total;
    draw_rest(page, view, count - MIN(count, limit), rest);
}

void breakdown_draw_labels(struct page *page, const struct view *view, const struct label_table *table, size_t limit)
{
    for (size_t first = 0, count; first < table->labels.count; first += count) {
        count = count_values(table, first);
        page_end_line(page);
        draw_values(page, view, &table->labels.items[first], count, limit);
    }
    if (table->labels.count)
        return;
    page_end_line(page);
    page_wrap(page, STYLE_PLAIN, 0, "These samples have no labels, beside any that --table threads shows.");
    page_end_line(page);
}

static void write_string(struct json *json, const char *key, const struct view *view, uint32_t string)
{
    json_string(json, key, string ? profile_string(view->profile, string) : NULL);
}

void breakdown_write_binaries(struct json *json, const struct view *view, const struct binary_table *table,
                              size_t limit)
{
    json_open_array(json, "rows");
    for (size_t row = 0; row < MIN(table->binaries.count, limit); row++) {
        const struct binary_cost *cost = &table->binaries.items[row];
        const struct profile_binary *binary = &view->profile->binaries.items[cost->binary];
        json_open_object(json, NULL);
        write_string(json, "path", view, binary->path);
        write_string(json, "build_id", view, binary->build_id);
        json_number(json, "self", cost->self);
        json_number(json, "total", cost->total);
        json_number(json, "unnamed", cost->unnamed);
        json_integer(json, "self_samples", cost->self_samples);
        json_close_object(json);
    }
    json_close_array(json);
}

void breakdown_write_lines(struct json *json, const struct line_table *table, size_t limit)
{
    json_open_array(json, "rows");
    for (size_t row = 0; row < MIN(table->lines.count, limit); row++) {
        const struct line_cost *line = &table->lines.items[row];
        json_open_object(json, NULL);
        json_string(json, "file", *line->file ? line->file : NULL);
        if (line->function) {
            json_integer(json, "line", line->line);
            json_text(json, "function", line->function->name);
        } else {
            json_string(json, "binary", *line->binary ? line->binary : NULL);
        }
        json_number(json, "self", line->cost.self);
        json_number(json, "total", line->cost.total);
        json_integer(json, "self_samples", line->cost.self_samples);
        json_close_object(json);
    }
    json_close_array(json);
}

void breakdown_write_tasks(struct json *json, const struct view *view, const struct task_table *table, size_t limit)
{
    json_open_array(json, "rows");
    for (size_t row = 0; row < MIN(table->tasks.count, limit); row++) {
        const struct task_cost *cost = &table->tasks.items[row];
        json_open_object(json, NULL);
        json_integer(json, "pid", cost->task.pid);
        write_string(json, "process", view, cost->task.process_name);
        if (table->by_thread) {
            json_integer(json, "tid", cost->task.tid);
            write_string(json, "thread", view, cost->task.thread_name);
        }
        json_number(json, "total", cost->total);
        if (view->wait_samples) {
            json_number(json, "cpu", cost->cpu);
            json_number(json, "runnable", cost->runnable);
            json_number(json, "blocked", cost->blocked);
        }
        json_integer(json, "samples", cost->samples);
        json_close_object(json);
    }
    json_close_array(json);
}

void breakdown_write_labels(struct json *json, const struct label_table *table, size_t limit)
{
    json_open_array(json, "rows");
    for (size_t first = 0, count; first < table->labels.count; first += count) {
        count = count_values(table, first);
        for (size_t row = first; row < first + MIN(count, limit); row++) {
            const struct label_cost *cost = &table->labels.items[row];
            json_open_object(json, NULL);
            json_text(json, "key", cost->key);
            json_text(json, "value", cost->value);
            json_string(json, "unit", cost->unit.length ? cost->unit.bytes : NULL);
            json_number(json, "total", cost->total);
            json_integer(json, "samples", cost->samples);
            json_close_object(json);
        }
    }
    json_close_array(json);
}
