#include "render/wakeups.h"

#include <inttypes.h>
#include <math.h>

#include "render/latencies.h"
#include "render/rivals.h"
#include "render/wait_words.h"

enum {
    USUAL_ROWS = 12,
    USUAL_PREEMPTED = 6,
    USUAL_WORST = 5,
};

static void draw_task(struct page *page, const struct profile *profile, const struct profile_thread *task)
{
    page_printf(page, STYLE_FAINT, "%" PRIu32 " ", task->tid ? task->tid : task->pid);
    page_fit_line(page, STYLE_PLAIN, profile->strings.items[task->tid ? task->thread_name : task->process_name]);
}

static const struct latencies *latencies_of(const struct wakeup_row *row, bool preempted)
{
    return preempted ? &row->preempted : &row->woken;
}

static int compare_preempted(const void *first, const void *second)
{
    const struct wakeup_row *a = *(const struct wakeup_row *const *)first,
                            *b = *(const struct wakeup_row *const *)second;
    return a->preempted.total_ns != b->preempted.total_ns ? COMPARE(b->preempted.total_ns, a->preempted.total_ns)
                                                          : COMPARE(a, b);
}

static void draw_rows(const struct wait_drawer *drawer, const struct wakeup_table *table, bool preempted)
{
    struct page *page = drawer->page;
    CLEANUP(vector_deinit) VECTOR(const struct wakeup_row *) rows = {0};
    VECTOR_EACH(row, &table->rows) {
        if (latencies_of(row, preempted)->count > 0)
            page->text.failed |= !VECTOR_PUSH(&rows, row);
    }
    if (!rows.count)
        return;
    if (preempted)
        VECTOR_SORT(&rows, compare_preempted);
    draw_section(page, STYLE_STRONG,
                 preempted ? "From being preempted to running" : "From being woken or created to running", NULL);
    latencies_draw_titles(page);
    page_printf(page, STYLE_FAINT, "%s", table->by_process ? "process" : "thread");
    page_end_line(page);
    size_t usual = preempted ? USUAL_PREEMPTED : USUAL_ROWS;
    size_t count = MIN(rows.count, drawer->limit ? drawer->limit : usual);
    for (size_t i = 0; i < count; i++) {
        latencies_draw(page, latencies_of(rows.items[i], preempted));
        draw_task(page, drawer->timeline->profile, &rows.items[i]->task);
        page_end_line(page);
    }
    if (rows.count > 1) {
        latencies_draw(page, latencies_of(&table->all, preempted));
        page_printf(page, STYLE_STRONG, "all %s", quantity_count((double)rows.count).text);
        page_end_line(page);
    }
}

static bool was_woken_by_thread(const struct span *blocked)
{
    return blocked && blocked->waker != NO_TASK && !blocked->retries;
}

static void draw_worst(const struct wait_drawer *drawer, const struct derived *derived, const struct span *span)
{
    struct page *page = drawer->page;
    const struct profile *profile = drawer->timeline->profile;
    const struct span *blocked = wakeup_blocked_span(drawer->timeline, span);
    draw_cost(drawer, STYLE_PLAIN, (double)span->selected_ns, false);
    draw_task(page, profile, &profile->threads.items[span->thread]);
    draw_phrase(page, STYLE_FAINT, "at %.3f s", (double)span->start_ns / 1e9);
    if (blocked && (blocked->site || !derived))
        draw_phrase(page, cause_style(blocked->cause), "(%s)", wait_cause_name(blocked->cause));
    if (derived) {
        rivals_draw(page, derived, span);
    } else if (was_woken_by_thread(blocked)) {
        const struct profile_thread *waker = &profile->threads.items[blocked->wait->waker_thread];
        draw_phrase(page, STYLE_FAINT, "woken by %" PRIu32 " %.32s", waker->tid,
                    profile_string(profile, waker->thread_name));
    }
    page_end_line(page);
    if (derived && !span->site)
        return;
    page_pad(page, BODY_COLUMN);
    draw_site(drawer, span->site, stack_lines(drawer), false);
}

static size_t worst_count(const struct wakeup_table *table, size_t limit)
{
    return MIN(table->worst.count, limit ? limit : USUAL_WORST);
}

void wakeups_draw(struct page *page, const struct wakeups_report *report)
{
    const struct timeline *timeline = report->timeline;
    const struct wakeup_table *table = report->table;
    size_t limit = report->limit;
    const struct wait_drawer drawer = {page, timeline, .limit = limit};
    const char *scheduler = scheduler_name(timeline->profile);
    if (scheduler && !report->derived) {
        page_wrap(page, STYLE_PLAIN, 0, "Scheduler: %s", scheduler);
        page_end_line(page);
    }
    if (!report->derived)
        draw_wait_caveats(&drawer);
    if (table->unsplit > 0)
        WAIT_CAVEAT(page, "The wake-ups from %s of waits were not seen%s, and are left out.",
                    quantity_duration(table->unsplit).text,
                    timeline->profile->info.collector == COLLECTOR_PERF && !report->derived
                        ? ", which takes BPF ('dwell doctor')"
                        : "");
    if (!table->rows.count)
        WAIT_CAVEAT(page, "No thread was seen waiting for a CPU.");
    draw_rows(&drawer, table, false);
    draw_rows(&drawer, table, true);
    if (table->worst.count)
        draw_section(page, STYLE_STRONG, "Slowest wake-ups", NULL);
    for (size_t i = 0; i < worst_count(table, limit); i++)
        draw_worst(&drawer, report->derived, table->worst.items[i]);
    if (table->all.woken.estimated || table->all.preempted.estimated) {
        page_end_line(page);
        page_wrap(page, STYLE_FAINT, 0, "~ Estimated, with its percentiles, from a sample of the short waits.");
        page_end_line(page);
    }
}

void wakeups_write(struct json *json, const struct wakeups_report *report)
{
    const struct timeline *timeline = report->timeline;
    const struct wakeup_table *table = report->table;
    size_t limit = report->limit;
    const struct profile *profile = timeline->profile;
    json_string(json, "scheduler", scheduler_name(report->derived ? report->derived->source : profile));
    latencies_write(json, "woken", &table->all.woken);
    latencies_write(json, "preempted", &table->all.preempted);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(table->rows.count, limit ? limit : SIZE_MAX); i++) {
        json_open_object(json, NULL);
        write_thread(json, profile, &table->rows.items[i].task);
        latencies_write(json, "woken", &table->rows.items[i].woken);
        latencies_write(json, "preempted", &table->rows.items[i].preempted);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "worst");
    for (size_t i = 0; i < worst_count(table, limit); i++) {
        const struct span *span = table->worst.items[i], *blocked = wakeup_blocked_span(timeline, span);
        json_open_object(json, NULL);
        write_thread(json, profile, &profile->threads.items[span->thread]);
        json_integer(json, "time_ns", span->start_ns);
        json_integer(json, "latency_ns", span->selected_ns);
        json_string(json, "cause", blocked ? wait_cause_name(blocked->cause) : NULL);
        if (report->derived)
            rivals_write(json, report->derived, span);
        else
            json_number(json, "waker_tid",
                        was_woken_by_thread(blocked) ? timeline->tasks.items[blocked->waker].tid : NAN);
        site_write(json, &timeline->sites, span->site);
        json_close_object(json);
    }
    json_close_array(json);
}
