#include "analysis/wakeups.h"

#include "base/clock.h"
#include "base/radix.h"
#include "profile/trace.h"

struct entry {
    uint64_t row; /* what its row of the table is told by */
    const struct span *span;
};

static bool was_preempted(const struct span *span)
{
    return span->wait->flags & WAIT_PREEMPTED;
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return a->span->selected_ns != b->span->selected_ns ? COMPARE(a->span->selected_ns, b->span->selected_ns)
                                                        : COMPARE(b->span, a->span);
}

static struct error *measure(const struct entry *entries, size_t count, bool preempted, struct latencies *ret)
{
    CLEANUP(vector_deinit) VECTOR(struct latency) latencies = {0};
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (was_preempted(entry->span) == preempted)
            TRY_ALLOC(VECTOR_PUSH(&latencies, (struct latency){entry->span->selected_ns, span_count(entry->span)}));
    }
    return latencies_measure(latencies.items, latencies.count, ret);
}

static struct error *measure_row(const struct entry *entries, size_t count, struct wakeup_row *row)
{
    TRY(measure(entries, count, false, &row->woken));
    return measure(entries, count, true, &row->preempted);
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

static struct error *add_rows(struct wakeup_table *table, const struct timeline *timeline, struct entry *entries,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t task = entries[i].span->task;
        entries[i].row = table->by_process ? timeline->tasks.items[task].pid : task;
    }
    TRY_ALLOC(radix_sort(entries, count, sizeof(*entries)));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].row == entries[first].row)
            end++;
        struct wakeup_row row = {
            timeline->profile->threads.items[timeline->tasks.items[entries[first].span->task].thread]};
        TRY(measure_row(entries + first, end - first, &row));
        if (table->by_process)
            row.task.tid = row.task.thread_name = 0;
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
    CLEANUP(vector_deinit) VECTOR(struct entry) entries = {0};
    VECTOR_EACH(span, &timeline->spans) {
        if (span->cause == CAUSE_CPU && span->selected_ns)
            TRY_ALLOC(VECTOR_PUSH(&entries, (struct entry){0, span}));
        else if (span->wait->flags & WAIT_WITH_RUNNABLE)
            table->unsplit += span->weight;
    }
    if (!entries.count)
        return NULL;
    VECTOR_SORT(&entries, compare_entries);
    TRY(measure_row(entries.items, entries.count, &table->all));
    for (size_t i = entries.count; i-- > 0;) {
        if (!was_preempted(entries.items[i].span))
            TRY_ALLOC(VECTOR_PUSH(&table->worst, entries.items[i].span));
    }
    return add_rows(table, timeline, entries.items, entries.count);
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
