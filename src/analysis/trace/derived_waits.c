#include "analysis/trace/derived_waits.h"

#include "analysis/trace/sched_events.h"
#include "base/huge_pages.h"
#include "profile/merge.h"

struct recorded_wait {
    uint64_t start_ns, end_ns;
    uint32_t tid, stack;
};

struct deriver {
    const struct profile *source;
    const struct trace *trace;
    const struct scheduling *scheduling;
    struct profile *profile;
    uint32_t *task_threads;                /* the row for each of the trace's tasks, or 0 until it is needed */
    VECTOR(struct recorded_wait) recorded; /* by thread, then by time */
    size_t next_recorded;
    uint32_t metric;
    uint32_t last_tid, last_thread;    /* whose wait was added last */
    uint32_t bare_stacks[CAUSE_COUNT]; /* that have only the cause; 0 until one is needed */
};

void derived_deinit(struct derived *derived)
{
    scheduling_deinit(&derived->scheduling);
    profile_destroy_pointer(&derived->profile);
    free(derived->thread_rows);
}

static struct error *deriver_init(struct deriver *deriver, struct derived *derived, const struct profile *source)
{
    *derived = (struct derived){source};
    struct profile without_trace = *source;
    without_trace.trace = NULL;
    struct profile_part part = {.without_tallies = true, .without_blocks = true};
    TRY(profile_copy(&without_trace, &part, &derived->profile));
    memset(derived->profile->info.counters, 0, sizeof(derived->profile->info.counters));
    *deriver = (struct deriver){source, source->trace, &derived->scheduling, derived->profile};
    TRY_ALLOC(deriver->task_threads = calloc(source->trace->tasks.count + 1, sizeof(*deriver->task_threads)));
    return NULL;
}

static void deriver_deinit(struct deriver *deriver)
{
    free(deriver->task_threads);
    vector_deinit(&deriver->recorded);
}

static struct error *get_thread(struct deriver *deriver, uint32_t tid, uint32_t *ret)
{
    const struct trace_task *task = trace_find_task(deriver->trace, tid);
    uint32_t *row = task ? &deriver->task_threads[task - deriver->trace->tasks.items] : ret;
    if (!task || !*row) {
        struct profile_thread thread = {trace_process_of(deriver->trace, tid), tid};
        TRY(profile_intern_string(deriver->profile, trace_process_name(deriver->source, tid), &thread.process_name));
        TRY(profile_intern_string(deriver->profile, trace_thread_name(deriver->source, tid), &thread.thread_name));
        TRY(profile_intern_thread(deriver->profile, thread, row));
    }
    *ret = *row;
    return NULL;
}

static int compare_recorded(const void *first, const void *second)
{
    const struct recorded_wait *a = first, *b = second;
    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->start_ns, b->start_ns);
}

static struct error *take_out_recorded(struct deriver *deriver)
{
    struct profile *profile = deriver->profile;
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != deriver->metric) {
            profile->samples.items[kept++] = *sample;
        } else if (profile_stack_waits(profile, sample->stack, NULL)) {
            struct recorded_wait wait = {sample->time_ns,
                                         sample->time_ns + profile->waits.items[sample->wait].length_ns,
                                         profile->threads.items[sample->thread].tid, sample->stack};
            TRY_ALLOC(VECTOR_PUSH(&deriver->recorded, wait));
        }
    }
    profile->samples.count = kept;
    VECTOR_SORT(&deriver->recorded, compare_recorded);
    return NULL;
}

/* The stack of the recorded wait that holds the middle of a stretch, or 0. Stretches come in their order. */
static uint32_t recorded_stack(struct deriver *deriver, const struct stretch *stretch)
{
    uint64_t middle_ns = stretch->start_ns + (stretch->end_ns - stretch->start_ns) / 2;
    for (; deriver->next_recorded < deriver->recorded.count; deriver->next_recorded++) {
        const struct recorded_wait *wait = &deriver->recorded.items[deriver->next_recorded];
        if (wait->tid != stretch->tid ? wait->tid > stretch->tid : wait->end_ns > middle_ns)
            return wait->tid == stretch->tid && wait->start_ns <= middle_ns ? wait->stack : 0;
    }
    return 0;
}

static struct error *choose_stack(struct deriver *deriver, const struct stretch *stretch, uint32_t *ret)
{
    struct profile *profile = deriver->profile;
    enum wait_cause cause = stretch->state < TASK_IS_SLEEPING   ? CAUSE_CPU
                            : stretch->state == TASK_IS_STOPPED ? CAUSE_STOPPED
                                                                : CAUSE_OTHER;
    enum wait_cause recorded_cause;
    *ret = recorded_stack(deriver, stretch);
    if (*ret && profile_stack_waits(profile, *ret, &recorded_cause) &&
        (recorded_cause == CAUSE_CPU) == (cause == CAUSE_CPU))
        return NULL;
    struct profile_stack stack = {.caller = profile->stacks.items[*ret].caller};
    uint32_t *row = stack.caller ? ret : &deriver->bare_stacks[cause];
    if (stack.caller || !*row) {
        TRY(profile_intern_location(profile, LOCATION_WAIT, 0, cause, &stack.location));
        TRY(profile_intern_stack(profile, stack, row));
    }
    *ret = *row;
    return NULL;
}

/* The thread's stretch that follows at once, or NULL. */
static const struct stretch *next_of(const struct scheduling *scheduling, const struct stretch *stretch)
{
    const struct stretch *next = stretch + 1, *end = scheduling->stretches.items + scheduling->stretches.count;
    return next < end && next->tid == stretch->tid && next->start_ns == stretch->end_ns ? next : NULL;
}

/* Half of all waits are sleeps, which tell nothing without a stack, unless their wake-up was not seen. */
static bool is_wanted(const struct deriver *deriver, const struct stretch *stretch)
{
    if (stretch->state == TASK_IS_RUNNING || stretch->end_ns == stretch->start_ns)
        return false;
    if (deriver->recorded.count || (stretch->state != TASK_IS_SLEEPING && stretch->state != TASK_IS_UNINTERRUPTIBLE))
        return true;
    const struct stretch *next = next_of(deriver->scheduling, stretch);
    return next && next->state == TASK_IS_RUNNING;
}

/* Threads that get their rows in the order of their waits spare the analyses a sort. */
static struct error *make_room(struct deriver *deriver)
{
    size_t count = 0;
    uint32_t tid = 0, row;
    VECTOR_EACH(stretch, &deriver->scheduling->stretches) {
        if (!is_wanted(deriver, stretch))
            continue;
        count++;
        if (stretch->tid != tid)
            TRY(get_thread(deriver, stretch->tid, &row));
        tid = stretch->tid;
    }
    TRY_ALLOC(VECTOR_RESERVE_HUGE(&deriver->profile->samples, count));
    TRY_ALLOC(VECTOR_RESERVE_HUGE(&deriver->profile->waits, count));
    return NULL;
}

static struct error *add_wait(struct deriver *deriver, const struct stretch *stretch)
{
    const struct stretch *next = next_of(deriver->scheduling, stretch);
    const struct trace *trace = deriver->trace;
    struct profile_wait wait = {.length_ns = stretch->end_ns - stretch->start_ns};
    if (stretch->state == TASK_IS_PREEMPTED) {
        wait.flags = WAIT_PREEMPTED;
    } else if (stretch->state != TASK_IS_WOKEN && next && next->state == TASK_IS_RUNNING) {
        wait.flags = WAIT_WITH_RUNNABLE;
    } else if (stretch->state != TASK_IS_WOKEN && next) {
        const struct trace_event *waking = &trace->events.items[next->first_event];
        if (waking->in_interrupt || !waking->tid)
            wait.flags = WAIT_INTERRUPT_WOKE;
        else
            TRY(get_thread(deriver, waking->tid, &wait.waker_thread));
    }
    struct profile_sample sample = {stretch->start_ns, (double)wait.length_ns, .metric = (uint16_t)deriver->metric,
                                    .flags = SAMPLE_DERIVED};
    if (stretch->tid != deriver->last_tid)
        TRY(get_thread(deriver, stretch->tid, &deriver->last_thread));
    deriver->last_tid = stretch->tid;
    sample.thread = deriver->last_thread;
    TRY(choose_stack(deriver, stretch, &sample.stack));
    return profile_add_wait(deriver->profile, sample, wait);
}

bool derived_waits_are_best(const struct profile *profile, const struct selection *selection)
{
    const struct trace *trace = profile->trace;
    if (!trace || !trace_find_type(trace, "sched_switch"))
        return false;
    bool has_wakeups = trace_find_type(trace, "sched_waking") || trace_find_type(trace, "sched_wakeup");
    return !profile->info.has_waits || (has_wakeups && !selection->focus && !selection->ignore);
}

struct error *derived_init_waits(struct derived *derived, const struct profile *source)
{
    CLEANUP(deriver_deinit) struct deriver deriver = {0};
    TRY(deriver_init(&deriver, derived, source));
    TRY(scheduling_init(&derived->scheduling, source->trace));
    struct profile *profile = derived->profile;
    struct profile_metric metric = {.unit = UNIT_NANOSECONDS};
    TRY(profile_intern_string(profile, text_of(METRIC_WAIT), &metric.name));
    TRY(profile_intern_metric(profile, metric, &deriver.metric));
    TRY(take_out_recorded(&deriver));
    TRY(make_room(&deriver));
    profile->info.has_waits = true;
    VECTOR_EACH(stretch, &derived->scheduling.stretches) {
        if (is_wanted(&deriver, stretch))
            TRY(add_wait(&deriver, stretch));
    }
    return NULL;
}

bool derived_migrations_are_of_switches(const struct trace *trace)
{
    return trace_find_type(trace, "sched_switch") &&
           (trace->is_partial || !trace_find_type(trace, "sched_migrate_task"));
}

static struct error *add_migration(struct deriver *deriver, uint32_t tid, uint32_t from_cpu, uint32_t to_cpu)
{
    if (from_cpu == to_cpu || MAX(from_cpu, to_cpu) > UINT16_MAX)
        return NULL;
    struct profile_tally tally = {{TALLY_MIGRATION, .detail = from_cpu << 16 | to_cpu}, .count = 1};
    TRY(get_thread(deriver, tid, &tally.key.thread));
    return profile_add_tally(deriver->profile, tally);
}

static struct error *count_migration_events(struct deriver *deriver, const struct trace_scope *scope)
{
    const struct trace *trace = deriver->trace;
    CLEANUP(sched_decoder_deinit) struct sched_decoder decoder = {0};
    TRY(sched_decoder_init(&decoder, trace));
    VECTOR_EACH(event, &trace->events) {
        struct sched_event decoded = sched_decode(&decoder, event);
        if (decoded.kind == SCHED_EVENT_MIGRATE && trace_scope_has_time(scope, event->time_ns) &&
            trace_scope_keeps(scope, decoded.tid))
            TRY(add_migration(deriver, decoded.tid, decoded.from_cpu, decoded.to_cpu));
    }
    return NULL;
}

/* The switch that begins a stretch off the CPU tells where the thread was, and the one that ends it where it went. */
static struct error *count_changes_of_cpu(struct deriver *deriver, const struct trace_scope *scope)
{
    const struct trace_event *events = deriver->trace->events.items, *left = NULL;
    const struct stretch *previous = NULL;
    VECTOR_EACH(stretch, &deriver->scheduling->stretches) {
        if (!previous || previous->tid != stretch->tid || previous->end_ns != stretch->start_ns)
            left = NULL;
        previous = stretch;
        if (stretch->state != TASK_IS_RUNNING && stretch->state != TASK_IS_WOKEN)
            left = &events[stretch->first_event];
        uint64_t time_ns = stretch->state == TASK_IS_RUNNING ? stretch->start_ns : stretch->end_ns;
        if (!left || stretch->state >= TASK_IS_SLEEPING)
            continue;
        if (trace_scope_has_time(scope, time_ns) && trace_scope_keeps(scope, stretch->tid))
            TRY(add_migration(deriver, stretch->tid, left->cpu, stretch->cpu));
        left = NULL;
    }
    return NULL;
}

struct error *derived_init_migrations(struct derived *derived, const struct trace_scope *scope)
{
    CLEANUP(deriver_deinit) struct deriver deriver = {0};
    TRY(deriver_init(&deriver, derived, scope->profile));
    if (!derived_migrations_are_of_switches(scope->trace))
        return count_migration_events(&deriver, scope);
    TRY(scheduling_init(&derived->scheduling, scope->trace));
    return count_changes_of_cpu(&deriver, scope);
}

struct error *derived_select(struct derived *derived, const struct trace_scope *scope, struct selection *ret)
{
    const struct profile *profile = derived->profile;
    TRY_ALLOC(derived->thread_rows = calloc(profile->threads.count, sizeof(*derived->thread_rows)));
    for (size_t row = 0; row < profile->threads.count; row++)
        derived->thread_rows[row] = trace_scope_keeps(scope, profile->threads.items[row].tid);
    *ret = (struct selection){.by_time = true,
                              .from_ns = scope->range.from_ns,
                              .until_ns = scope->range.until_ns,
                              .thread_rows = derived->thread_rows};
    return NULL;
}
