#include "analysis/trace/scope.h"

#include "base/pattern.h"

uint32_t trace_process_of(const struct trace *trace, uint32_t tid)
{
    const struct trace_task *task = trace_find_task(trace, tid);
    return task && task->pid ? task->pid : tid;
}

struct text trace_thread_name(const struct profile *profile, uint32_t tid)
{
    const struct trace_task *task = trace_find_task(profile->trace, tid);
    return profile->strings.items[task ? task->name : 0];
}

struct text trace_process_name(const struct profile *profile, uint32_t tid)
{
    struct text name = trace_thread_name(profile, trace_process_of(profile->trace, tid));
    return name.length ? name : trace_thread_name(profile, tid);
}

/* Keeps the tasks whose name matches, or whose id is the expression; or likewise by their process. */
static struct error *filter_tasks(struct trace_scope *scope, const char *expression, bool by_process)
{
    if (!expression)
        return NULL;
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    TRY(pattern_create(expression, &pattern));
    bool is_id = *expression && !expression[strspn(expression, "0123456789")];
    uint64_t id = is_id ? strtoull(expression, NULL, 10) : UINT64_MAX;
    for (size_t row = 0; row < scope->trace->tasks.count; row++) {
        uint32_t tid = scope->trace->tasks.items[row].tid;
        struct text name = (by_process ? trace_process_name : trace_thread_name)(scope->profile, tid);
        scope->tasks[row] &=
            id == (by_process ? trace_process_of(scope->trace, tid) : tid) || pattern_matches(pattern, name);
    }
    scope->unnamed_tid = id <= UINT32_MAX ? (uint32_t)id : 0;
    return NULL;
}

struct trace_scope trace_scope_of_all(const struct profile *profile)
{
    return (struct trace_scope){.profile = profile,
                                .trace = profile->trace,
                                .range = {0, profile->info.duration_ns},
                                .end = profile->trace->events.count};
}

struct error *trace_scope_init(struct trace_scope *scope, const struct profile *profile,
                               const struct selection *selection)
{
    const struct trace *trace = profile->trace;
    *scope = trace_scope_of_all(profile);
    if (selection->focus || selection->ignore || selection->label_count)
        return error_new("a trace's events have no stacks or labels to select by; --time, --process and --thread work");
    if (selection->by_time) {
        scope->range.until_ns = MIN(selection->until_ns, scope->range.until_ns);
        scope->range.from_ns = MIN(selection->from_ns, scope->range.until_ns);
    }
    scope->first = trace_count_before(trace, scope->range.from_ns);
    scope->end = trace_count_before(trace, scope->range.until_ns);
    if (!selection->process && !selection->thread)
        return NULL;
    TRY_ALLOC(scope->tasks = malloc(trace->tasks.count + 1));
    memset(scope->tasks, true, trace->tasks.count);
    TRY(error_wrap(filter_tasks(scope, selection->process, true), "--process"));
    return error_wrap(filter_tasks(scope, selection->thread, false), "--thread");
}

void trace_scope_deinit(struct trace_scope *scope)
{
    free(scope->tasks);
}

bool trace_scope_keeps(const struct trace_scope *scope, uint32_t tid)
{
    if (!scope->tasks)
        return true;
    const struct trace_task *task = trace_find_task(scope->trace, tid);
    return task ? scope->tasks[task - scope->trace->tasks.items] : tid && tid == scope->unnamed_tid;
}

struct trace_losses trace_losses_in(const struct trace *trace, struct time_range range)
{
    struct trace_losses losses = {0};
    uint64_t counted_until_ns = range.from_ns;
    VECTOR_EACH(gap, &trace->gaps) {
        if (!trace_gap_overlaps(gap, range))
            continue;
        losses.gaps++;
        losses.uncounted_gaps += !gap->lost_events;
        losses.lost_events += MIN(gap->lost_events, UINT64_MAX - losses.lost_events);
        uint64_t from_ns = MAX(gap->range.from_ns, counted_until_ns);
        uint64_t until_ns = MIN(gap->range.until_ns, range.until_ns);
        if (from_ns < until_ns) {
            losses.blind_ns += until_ns - from_ns;
            counted_until_ns = until_ns;
        }
    }
    return losses;
}
