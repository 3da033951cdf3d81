#include "analysis/wakeups.h"

#include "base/clock.h"
#include "base/radix.h"
#include "profile/trace.h"

/* Sorting the spans themselves, or pointers to them, would be mostly cache misses. */
struct keyed_span {
    uint64_t key;
    const struct span *span;
};

typedef VECTOR(struct latency) latency_vector;

struct latency_lists {
    latency_vector woken, preempted;
};

static void latency_lists_deinit(struct latency_lists *lists)
{
    vector_deinit(&lists->woken);
    vector_deinit(&lists->preempted);
}

static bool was_preempted(const struct span *span)
{
    return span->wait->flags & WAIT_PREEMPTED;
}

static bool is_counted(const struct span *span)
{
    return span->cause == CAUSE_CPU && span->selected_ns;
}

static struct error *list_latencies(struct latency_lists *lists, const struct task *task)
{
    for (size_t i = 0; i < task->span_count; i++) {
        const struct span *span = &task->spans[i];
        latency_vector *list = was_preempted(span) ? &lists->preempted : &lists->woken;
        if (is_counted(span))
            TRY_ALLOC(VECTOR_PUSH(list, (struct latency){span->selected_ns, span_count(span)}));
    }
    return NULL;
}

struct keyed_task {
    uint64_t row; /* what its row of the table is told by */
    const struct task *task;
};

static struct error *measure_row(const struct keyed_task *tasks, size_t count, struct wakeup_row *row)
{
    CLEANUP(latency_lists_deinit) struct latency_lists lists = {0};
    for (size_t i = 0; i < count; i++)
        TRY(list_latencies(&lists, tasks[i].task));
    TRY(latencies_measure(lists.woken.items, lists.woken.count, &row->woken));
    return latencies_measure(lists.preempted.items, lists.preempted.count, &row->preempted);
}

static int compare_rows(const void *first, const void *second)
{
    const struct wakeup_row *a = first, *b = second;
    if (a->woken.total_ns != b->woken.total_ns)
        return COMPARE(b->woken.total_ns, a->woken.total_ns);
    if (a->preempted.total_ns != b->preempted.total_ns)
        return COMPARE(b->preempted.total_ns, a->preempted.total_ns);
    return a->task.pid != b->task.pid ? COMPARE(a->task.pid, b->task.pid) : COMPARE(a->task.tid, b->task.tid);
}

static struct error *add_rows(struct wakeup_table *table, const struct timeline *timeline)
{
    CLEANUP(vector_deinit) VECTOR(struct keyed_task) tasks = {0};
    VECTOR_EACH(task, &timeline->tasks) {
        if (task->selected > 0)
            TRY_ALLOC(VECTOR_PUSH(&tasks, (struct keyed_task){table->by_process ? task->pid : tasks.count, task}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&tasks));
    TRY(measure_row(tasks.items, tasks.count, &table->all));
    for (size_t first = 0, end = 0; first < tasks.count; first = end) {
        while (end < tasks.count && tasks.items[end].row == tasks.items[first].row)
            end++;
        struct wakeup_row row = {timeline->profile->threads.items[tasks.items[first].task->thread]};
        TRY(measure_row(tasks.items + first, end - first, &row));
        if (table->by_process)
            row.task.tid = row.task.thread_name = 0;
        if (row.woken.longest_ns || row.preempted.longest_ns)
            TRY_ALLOC(VECTOR_PUSH(&table->rows, row));
    }
    VECTOR_SORT(&table->rows, compare_rows);
    return NULL;
}

struct error *wakeup_table_init(struct wakeup_table *table, const struct timeline *timeline, bool by_process)
{
    *table = (struct wakeup_table){.by_process = by_process};
    if (!timeline->has_details)
        return error_new(
            "this profile has only totals of waits, and not their lengths; 'dwell record -e wall' has both");
    CLEANUP(vector_deinit) VECTOR(struct keyed_span) woken = {0};
    VECTOR_EACH(span, &timeline->spans) {
        if (!is_counted(span))
            table->unsplit += span->wait->flags & WAIT_WITH_RUNNABLE ? span->weight : 0;
        else if (!was_preempted(span))
            TRY_ALLOC(VECTOR_PUSH(&woken, (struct keyed_span){UINT64_MAX - span->selected_ns, span}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&woken));
    VECTOR_EACH(each, &woken)
        TRY_ALLOC(VECTOR_PUSH(&table->worst, each->span));
    vector_deinit(&woken);
    return add_rows(table, timeline);
}

void wakeup_table_deinit(struct wakeup_table *table)
{
    vector_deinit(&table->rows);
    vector_deinit(&table->worst);
}

const struct span *wakeup_blocked_span(const struct timeline *timeline, const struct span *runnable)
{
    const struct span *before = runnable > timeline->tasks.items[runnable->task].spans ? runnable - 1 : NULL;
    if (!before || before->cause == CAUSE_CPU)
        return NULL;
    /* A file keeps lengths exactly, but times only to the microsecond. */
    uint64_t gap_ns = MAX(before->end_ns, runnable->start_ns) - MIN(before->end_ns, runnable->start_ns);
    return gap_ns < MICROSECOND_NS ? before : NULL;
}

const char *scheduler_name(const struct profile *profile)
{
    uint32_t name = profile->trace ? profile->trace->scheduler : profile->info.scheduler;
    return name ? profile_string(profile, name) : NULL;
}
