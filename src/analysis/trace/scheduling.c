/*
 * One pass over the events moves each thread from state to state. A stretch is kept only when the event that ends it
 * agrees with the one that began it, because kernels skip events even where no buffer overflowed.
 */
#include "analysis/trace/scheduling.h"

#include "analysis/trace/gap_sweep.h"
#include "analysis/trace/sched_events.h"
#include "analysis/trace/scheduling_sort.h"
#include "base/huge_pages.h"

enum {
    /* Between a waking and the switch that it overtook, the CPU only picks another thread, with interrupts off. */
    LONGEST_OVERTAKING_NS = 1000000,
};

struct cpu {
    struct sched_thread *current; /* or NULL */
};

struct builder {
    struct scheduling *scheduling;
    const struct trace *trace;
    struct sched_decoder decoder;
    struct gap_sweep gaps;
    struct map threads; /* by tid */
    struct cpu *cpus;
    const struct trace_event *event; /* the present one */
};

static void builder_deinit(struct builder *builder)
{
    MAP_EACH(entry, &builder->threads)
        free(entry->value);
    map_deinit(&builder->threads);
    sched_decoder_deinit(&builder->decoder);
    gap_sweep_deinit(&builder->gaps);
    free(builder->cpus);
}

/* Gives NULL for the idle tasks. */
static struct error *get_thread(struct builder *builder, uint32_t tid, struct sched_thread **ret)
{
    *ret = tid ? map_get(&builder->threads, tid) : NULL;
    if (*ret || !tid)
        return NULL;
    AUTO_FREE struct sched_thread *thread = malloc(sizeof(*thread));
    TRY_ALLOC(thread && map_put(&builder->threads, tid, thread));
    *thread = (struct sched_thread){.open.tid = tid, .wakeup = NO_EVENT, .early = NO_EVENT};
    *ret = TAKE(thread);
    return NULL;
}

static uint32_t present_row(const struct builder *builder)
{
    return (uint32_t)(builder->event - builder->trace->events.items);
}

static bool is_in(const struct sched_thread *thread, enum task_state state)
{
    return thread->is_known && thread->open.state == state;
}

static bool is_blocked(const struct sched_thread *thread)
{
    return thread->is_known && thread->open.state >= TASK_IS_SLEEPING;
}

static void forget(struct sched_thread *thread)
{
    thread->is_known = false;
    thread->wakeup = thread->early = NO_EVENT;
}

/* A thread that is off the CPU may have run on any whose events are missing. */
static bool spans_gap(struct builder *builder, const struct sched_thread *thread)
{
    return gap_sweep_meets(&builder->gaps, thread->open.state == TASK_IS_RUNNING ? thread->open.cpu : TRACE_ANY_CPU,
                           (struct time_range){thread->open.start_ns, builder->event->time_ns});
}

static void forget_across_gap(struct builder *builder, struct sched_thread *thread)
{
    if (thread->is_known && spans_gap(builder, thread))
        forget(thread);
}

static void contradict(struct builder *builder, struct sched_thread *thread)
{
    forget_across_gap(builder, thread);
    thread->contradictions += thread->is_known;
    forget(thread);
}

static void begin(struct builder *builder, struct sched_thread *thread, enum task_state state)
{
    thread->is_known = true;
    thread->open.start_ns = builder->event->time_ns;
    thread->open.first_event = present_row(builder);
    thread->open.cpu = builder->event->cpu;
    thread->open.state = (uint8_t)state;
}

static struct error *keep(struct builder *builder, struct sched_thread *thread, uint64_t end_ns, uint32_t last_event)
{
    struct scheduling *scheduling = builder->scheduling;
    if (thread->open.state == TASK_IS_RUNNING && thread->wakeup != NO_EVENT) {
        scheduling->wakeups.items[thread->wakeup].stretch = (uint32_t)scheduling->stretches.count;
        thread->wakeup = NO_EVENT;
    }
    thread->open.end_ns = end_ns;
    thread->open.last_event = last_event;
    thread->stretch_count++;
    TRY_ALLOC(VECTOR_PUSH(&scheduling->stretches, thread->open));
    return NULL;
}

static struct error *end(struct builder *builder, struct sched_thread *thread)
{
    return thread->is_known ? keep(builder, thread, builder->event->time_ns, present_row(builder)) : NULL;
}

/*
 * A waking that finds its thread on a CPU either keeps it from sleeping, or has overtaken its switch. It was the second
 * if the thread went to sleep at once and comes back without another.
 */
static struct error *apply_early_wakeup(struct builder *builder, struct sched_thread *thread)
{
    if (!is_blocked(thread) || thread->early == NO_EVENT)
        return NULL;
    TRY(keep(builder, thread, thread->open.start_ns, thread->open.first_event));
    thread->open.state = TASK_IS_WOKEN;
    thread->open.first_event = builder->scheduling->wakeups.items[thread->early].event;
    thread->wakeup = thread->early;
    thread->early = NO_EVENT;
    return NULL;
}

static struct error *wake(struct builder *builder, struct sched_thread *thread)
{
    const struct trace_event *event = builder->event;
    uint32_t row = (uint32_t)builder->scheduling->wakeups.count;
    struct cpu_wakeup wakeup = {event->time_ns, event->in_interrupt ? 0 : event->tid, present_row(builder), NO_EVENT,
                                thread->open.tid};
    TRY_ALLOC(VECTOR_PUSH(&builder->scheduling->wakeups, wakeup));
    if (is_in(thread, TASK_IS_RUNNING)) {
        thread->early = row;
    } else if (!is_in(thread, TASK_IS_PREEMPTED)) { /* that one was about to sleep, and now will not */
        if (is_in(thread, TASK_IS_WOKEN))
            contradict(builder, thread);
        TRY(end(builder, thread));
        begin(builder, thread, TASK_IS_WOKEN);
        thread->wakeup = row;
        thread->early = NO_EVENT;
    }
    return NULL;
}

/* For a sched_wakeup. It finishes what a sched_waking began, if those were recorded. */
static struct error *enqueue(struct builder *builder, struct sched_thread *thread)
{
    TRY(apply_early_wakeup(builder, thread));
    if (!builder->decoder.has[SCHED_EVENT_WAKING] || is_blocked(thread))
        TRY(wake(builder, thread));
    thread->early = NO_EVENT;
    return NULL;
}

static struct error *leave_cpu(struct builder *builder, struct sched_thread *thread, enum sched_leave leave)
{
    static const enum task_state states[] = {
        [LEAVES_RUNNABLE] = TASK_IS_PREEMPTED,
        [LEAVES_SLEEPING] = TASK_IS_SLEEPING,
        [LEAVES_UNINTERRUPTIBLE] = TASK_IS_UNINTERRUPTIBLE,
        [LEAVES_STOPPED] = TASK_IS_STOPPED,
    };
    forget_across_gap(builder, thread);
    if (!is_in(thread, TASK_IS_RUNNING) || thread->open.cpu != builder->event->cpu)
        contradict(builder, thread);
    TRY(end(builder, thread));
    if (leave == LEAVES_DEAD) {
        forget(thread);
        return NULL;
    }
    begin(builder, thread, states[leave]);
    if (thread->early != NO_EVENT &&
        builder->event->time_ns - builder->scheduling->wakeups.items[thread->early].time_ns > LONGEST_OVERTAKING_NS)
        thread->early = NO_EVENT;
    return NULL;
}

static struct error *take_cpu(struct builder *builder, struct sched_thread *thread)
{
    forget_across_gap(builder, thread);
    if (is_in(thread, TASK_IS_RUNNING))
        contradict(builder, thread);
    TRY(apply_early_wakeup(builder, thread));
    if (!is_blocked(thread))
        thread->open.cpu = builder->event->cpu;
    TRY(end(builder, thread));
    begin(builder, thread, TASK_IS_RUNNING);
    thread->early = NO_EVENT;
    return NULL;
}

static struct error *switch_threads(struct builder *builder, const struct sched_event *event, struct sched_thread *next)
{
    struct sched_thread *previous, **current = &builder->cpus[builder->event->cpu].current;
    TRY(get_thread(builder, event->other_tid, &previous));
    if (*current && *current != previous && is_in(*current, TASK_IS_RUNNING) &&
        (*current)->open.cpu == builder->event->cpu)
        contradict(builder, *current);
    *current = next;
    if (previous) {
        previous->switches++;
        previous->is_followed |= !next;
        TRY(leave_cpu(builder, previous, event->leave));
    }
    if (next) {
        next->switches++;
        next->is_followed |= !previous;
        TRY(take_cpu(builder, next));
    }
    return NULL;
}

/* A thread that runs a new program takes over the id of its process. */
static struct error *change_id(struct builder *builder, uint32_t old_tid, struct sched_thread *thread)
{
    struct sched_thread *old;
    TRY(get_thread(builder, old_tid, &old));
    if (!old || old == thread)
        return NULL;
    TRY(leave_cpu(builder, old, LEAVES_DEAD));
    forget(thread);
    builder->cpus[builder->event->cpu].current = thread;
    return take_cpu(builder, thread);
}

static struct error *apply_event(struct builder *builder)
{
    struct sched_event event = sched_decode(&builder->decoder, builder->event);
    struct sched_thread *thread;
    TRY(get_thread(builder, event.tid, &thread));
    if (event.kind == SCHED_EVENT_SWITCH)
        return switch_threads(builder, &event, thread);
    if (!thread)
        return NULL;
    forget_across_gap(builder, thread);
    switch (event.kind) {
    case SCHED_EVENT_WAKING:
        thread->is_followed |= !builder->event->tid;
        return wake(builder, thread);
    case SCHED_EVENT_WAKEUP:
        return enqueue(builder, thread);
    case SCHED_EVENT_WAKEUP_NEW:
        forget(thread);
        return wake(builder, thread);
    case SCHED_EVENT_FORK:
        thread->is_followed = true;
        forget(thread);
        return builder->decoder.has[SCHED_EVENT_WAKEUP_NEW] ? NULL : wake(builder, thread);
    case SCHED_EVENT_EXEC:
        thread->is_followed = true;
        return change_id(builder, event.other_tid, thread);
    default:
        thread->is_followed |= event.kind == SCHED_EVENT_EXIT;
        return NULL;
    }
}

struct error *scheduling_init(struct scheduling *scheduling, const struct trace *trace)
{
    *scheduling = (struct scheduling){0};
    CLEANUP(builder_deinit) struct builder builder = {.scheduling = scheduling, .trace = trace};
    TRY(sched_decoder_init(&builder.decoder, trace));
    if (!builder.decoder.has[SCHED_EVENT_SWITCH])
        return NULL;
    if (trace->events.count >= NO_EVENT / 2)
        return error_new("the trace has too many events to follow its threads");
    TRY(gap_sweep_init(&builder.gaps, trace));
    TRY_ALLOC(builder.cpus = calloc(UINT16_MAX + 1, sizeof(*builder.cpus)));
    TRY_ALLOC(VECTOR_RESERVE_HUGE(&scheduling->stretches, trace->events.count)); /* which is about what it takes */
    VECTOR_EACH(event, &trace->events) {
        builder.event = event;
        TRY(apply_event(&builder));
    }
    scheduling->is_partial = trace->is_partial;
    return scheduling_sort(scheduling, &builder.threads);
}

void scheduling_deinit(struct scheduling *scheduling)
{
    vector_deinit(&scheduling->stretches);
    vector_deinit(&scheduling->running);
    vector_deinit(&scheduling->wakeups);
}
