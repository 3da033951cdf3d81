#include "render/wakeups.h"

#include "render/cells.h"
#include "render/trace/tables.h"

static size_t count_without_process(const struct trace *trace, const struct timeline *timeline)
{
    size_t count = 0;
    VECTOR_EACH(task, &timeline->tasks) {
        const struct trace_task *known = trace_find_task(trace, task->tid);
        count += task->selected > 0 && !(known && known->pid);
    }
    return count;
}

static bool marks_interrupts(const struct trace *trace)
{
    VECTOR_EACH(event, &trace->events) {
        if (event->in_interrupt)
            return true;
    }
    return false;
}

static void draw_caveats(struct page *page, const struct trace_scope *scope, const struct wakeups_report *wakeups)
{
    const struct trace *trace = scope->trace;
    uint64_t skipped = wakeups->derived->scheduling.inconsistencies;
    if (!trace_find_type(trace, "sched_waking") && !trace_find_type(trace, "sched_wakeup"))
        CAVEAT(page, "This trace has no sched:sched_waking; 'dwell trace --preset sched' records it.");
    if (trace_has_gap(trace, TRACE_ANY_CPU, scope->range))
        CAVEAT(page, "Waits that touch a gap are left out, the long ones most often.");
    if (wakeups->derived->scheduling.is_partial && !trace->is_partial)
        CAVEAT(page, "Many threads come and go unseen, as in a trace that is kept to some. Those are left out.");
    if (skipped)
        CAVEAT(page, "An event is missing in %s place%s, where a wait or a run is left out.",
               quantity_count((double)skipped).text, plural(skipped));
    if (wakeups->table->worst.count && !marks_interrupts(trace))
        CAVEAT(page, "No event is marked as in an interrupt, which the text of 'trace-cmd report' does only with -l. "
                     "So a waker may be just the thread that an interrupt came upon.");
    size_t orphans = wakeups->table->by_process ? count_without_process(trace, wakeups->timeline) : 0;
    if (orphans)
        CAVEAT(page, "The trace does not tell the process of %s thread%s, so each stands for itself.",
               quantity_count((double)orphans).text, plural(orphans));
}

static struct error *report_wakeups(const struct trace_report *report)
{
    CLEANUP(derived_deinit) struct derived derived = {0};
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    CLEANUP(wakeup_table_deinit) struct wakeup_table table = {0};
    struct selection selection;
    TRY(derived_init_waits(&derived, report->scope->profile));
    TRY(derived_select(&derived, report->scope, &selection));
    TRY(timeline_init(&timeline, derived.profile, &selection));
    TRY(wakeup_table_init(&table, &timeline, report->split == TRACE_SPLIT_PROCESS));
    struct wakeups_report wakeups = {&timeline, &table, &derived, report->limit};
    if (report->page) {
        draw_caveats(report->page, report->scope, &wakeups);
        wakeups_draw(report->page, &wakeups);
    } else {
        json_integer(report->json, "incomplete", derived.scheduling.inconsistencies);
        json_integer(report->json, "threads_without_process", count_without_process(report->scope->trace, &timeline));
        wakeups_write(report->json, &wakeups);
    }
    return NULL;
}

const struct trace_table trace_wakeups_table = {
    .summary = "how long threads waited for a CPU, and behind whom",
    .needs = (const char *const[]){"sched_switch", NULL},
    .preset = "sched",
    .splits = TRACE_SPLITS_BY(PROCESS) | TRACE_SPLITS_BY(THREAD),
    .report = report_wakeups,
};
