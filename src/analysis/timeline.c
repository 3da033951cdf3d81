#include "analysis/timeline.h"

#include "analysis/filter.h"
#include "analysis/roles.h"
#include "base/huge_pages.h"

static struct error *list_tasks(struct timeline *timeline)
{
    const struct profile *profile = timeline->profile;
    CLEANUP(map_deinit) struct map known = {0};
    TRY_ALLOC(timeline->thread_tasks = calloc(profile->threads.count, sizeof(*timeline->thread_tasks)));
    for (uint32_t row = 0; row < profile->threads.count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        uint64_t key = (uint64_t)thread->pid << 32 | thread->tid;
        const uint32_t *task = map_get(&known, key);
        timeline->thread_tasks[row] = task ? *task : (uint32_t)timeline->tasks.count;
        if (task)
            continue;
        TRY_ALLOC(map_put(&known, key, &timeline->thread_tasks[row]));
        TRY_ALLOC(VECTOR_PUSH(&timeline->tasks, (struct task){thread->pid, thread->tid, row, .first_ns = UINT64_MAX}));
    }
    return NULL;
}

static void note_seen(struct timeline *timeline, const struct profile_sample *sample, uint64_t end_ns, double selected)
{
    struct task *task = &timeline->tasks.items[timeline->thread_tasks[sample->thread]];
    task->first_ns = MIN(task->first_ns, sample->time_ns);
    if (end_ns >= task->last_ns) {
        task->last_ns = end_ns;
        task->thread = sample->thread;
    }
    timeline->selected_tasks += selected > 0 && task->selected == 0 && task->tid;
    task->selected += selected;
    timeline->scale = MAX(timeline->scale, task->selected);
}

static bool needs_kernel_frame(const struct profile *profile, const struct span *span)
{
    return span->cause == CAUSE_OTHER || span->cause == CAUSE_FAULT ||
           profile->subjects.items[span->wait->subject].kind == SUBJECT_KERNEL_LOCK;
}

static bool is_one_thing(const struct profile *profile, uint32_t subject)
{
    return profile->subjects.items[subject].address || profile->subjects.items[subject].name;
}

static struct error *add_span(struct timeline *timeline, const struct profile_sample *sample, enum wait_cause cause,
                              bool selected)
{
    const struct profile_wait *wait = &timeline->profile->waits.items[sample->wait];
    bool woken = wait->waker_thread && !(wait->flags & WAIT_INTERRUPT_WOKE) && cause != CAUSE_CPU;
    struct span span = {
        .start_ns = sample->time_ns,
        .end_ns = sample->time_ns + MIN(wait->length_ns, UINT64_MAX - sample->time_ns),
        .wait = wait,
        .task = timeline->thread_tasks[sample->thread],
        .waker = woken ? timeline->thread_tasks[wait->waker_thread] : NO_TASK,
        .thread = sample->thread,
        .stack = sample->stack,
        .waker_role = timeline->thread_roles[wait->waker_thread],
        .role = timeline->thread_roles[sample->thread],
        .site = site_of(&timeline->sites, sample->stack),
        .subject = is_one_thing(timeline->profile, wait->subject) ? wait->subject : 0,
        .cause = cause,
        .sampled = sample->wait && sample->weight > (double)wait->length_ns,
    };
    if (needs_kernel_frame(timeline->profile, &span))
        TRY(site_with_kernel(&timeline->sites, sample->stack, &span.site));
    struct profile_wait part = *wait;
    struct profile_sample clipped = *sample;
    if (selected && wait_clip(&part, &clipped.time_ns, &clipped.weight, timeline->view->range) && clipped.weight > 0) {
        span.selected_ns = part.length_ns;
        span.weight = clipped.weight;
    }
    timeline->waiting[cause] += span.weight;
    timeline->sampled += span.sampled ? span.weight : 0;
    timeline->has_wakers |= woken;
    note_seen(timeline, sample, span.end_ns, span.weight);
    TRY_ALLOC(VECTOR_PUSH(&timeline->spans, span));
    return NULL;
}

/* A source without a metric for waits, such as folded stacks, has them among the samples of its first. */
static struct error *list_samples(struct timeline *timeline, const struct filter *filter)
{
    const struct profile *profile = timeline->profile;
    size_t wait = profile_find_metric(profile, METRIC_WAIT), cpu = profile_find_metric(profile, METRIC_CPU);
    bool apart = profile->info.has_waits || wait < profile->metrics.count;
    if (!apart)
        wait = cpu = 0;
    timeline->view->unit = wait < profile->metrics.count ? profile->metrics.items[wait].unit : UNIT_NANOSECONDS;
    timeline->has_details = profile->info.has_waits || profile->waits.count > 1;
    TRY_ALLOC(VECTOR_RESERVE_HUGE(&timeline->spans, profile->waits.count));
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != wait && sample->metric != cpu)
            continue;
        enum wait_cause cause = CAUSE_OTHER;
        bool selected = filter_keeps(filter, sample), marked = profile_stack_waits(profile, sample->stack, &cause);
        if (apart ? sample->metric == wait : marked) {
            TRY(add_span(timeline, sample, cause, selected));
            continue;
        }
        struct tick tick = {sample->time_ns, timeline->thread_tasks[sample->thread], sample->stack};
        TRY_ALLOC(VECTOR_PUSH(&timeline->ticks, tick));
        timeline->running += selected ? sample->weight : 0;
        note_seen(timeline, sample, sample->time_ns, selected ? sample->weight : 0);
    }
    if (!apart && !timeline->spans.count)
        return error_new("no waits were recorded in this profile; 'dwell record -e wall' records them");
    return NULL;
}

static int compare_spans(const void *first, const void *second)
{
    const struct span *a = first, *b = second;
    if (a->task != b->task)
        return COMPARE(a->task, b->task);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->end_ns, b->end_ns);
}

/* As those of a trace are. */
static bool are_spans_sorted(const struct timeline *timeline)
{
    for (size_t i = 1; i < timeline->spans.count; i++) {
        if (compare_spans(&timeline->spans.items[i - 1], &timeline->spans.items[i]) > 0)
            return false;
    }
    return true;
}

static int compare_ticks(const void *first, const void *second)
{
    const struct tick *a = first, *b = second;
    return a->task != b->task ? COMPARE(a->task, b->task) : COMPARE(a->time_ns, b->time_ns);
}

/* A thread that is killed in a wait still runs, and may block, but never again in the program's own code. */
static const struct span *find_standing(const struct timeline *timeline, const struct task *task)
{
    const struct site_place *places = timeline->sites.places;
    const struct span *standing = NULL;
    for (size_t i = task->span_count; i-- > 0;) {
        const struct span *span = &task->spans[i];
        if (span->wait->flags & WAIT_UNFINISHED)
            standing = span;
        if (span->cause != CAUSE_CPU && (standing == span || places[span->stack].has_own))
            break;
    }
    for (size_t i = standing ? task_ticks_before(task, standing->end_ns) : 0; standing && i < task->tick_count; i++) {
        const struct site_place *place = &places[task->ticks[i].stack];
        if (place->has_own && place->site != places[standing->stack].site)
            return NULL;
    }
    return standing;
}

static void give_to_tasks(struct timeline *timeline)
{
    if (!are_spans_sorted(timeline))
        VECTOR_SORT(&timeline->spans, compare_spans);
    VECTOR_SORT(&timeline->ticks, compare_ticks);
    VECTOR_EACH(span, &timeline->spans) {
        struct task *task = &timeline->tasks.items[span->task];
        if (!task->span_count++)
            task->spans = span;
        if (span->cause != CAUSE_CPU && span->cause != CAUSE_LOCK)
            task->last_idle = span;
    }
    VECTOR_EACH(tick, &timeline->ticks) {
        struct task *task = &timeline->tasks.items[tick->task];
        if (!task->tick_count++)
            task->ticks = tick;
    }
    VECTOR_EACH(task, &timeline->tasks)
        task->standing = find_standing(timeline, task);
}

/* A loop around a timed wait on a condition is one wait in all but name, so its earlier turns get the last's waker. */
static void join_retries(struct timeline *timeline)
{
    const struct span *next = NULL; /* the thread's next wait, other than for a CPU or a lock */
    for (size_t row = timeline->spans.count; row-- > 0;) {
        struct span *span = &timeline->spans.items[row];
        const struct task *task = &timeline->tasks.items[span->task];
        if (span->cause == CAUSE_CPU || span->cause == CAUSE_LOCK)
            continue;
        if (next && next->task == span->task && next->site == span->site && next->waker != NO_TASK &&
            span->cause == CAUSE_CONDITION && span->wait->flags & WAIT_INTERRUPT_WOKE &&
            task_ticks_before(task, next->start_ns) <= task_ticks_before(task, span->end_ns) + 1) {
            span->waker = next->waker;
            span->waker_role = next->waker_role;
            span->retries = (uint32_t)(next - span) + next->retries;
        }
        next = span;
    }
}

/* The same for a lock. A thread that waits for Python's GIL times out every 5 ms, to ask its holder for it. */
static void join_lock_retries(struct timeline *timeline)
{
    const struct span *next = NULL; /* the thread's next wait, other than for a CPU */
    for (size_t row = timeline->spans.count; row-- > 0;) {
        struct span *span = &timeline->spans.items[row];
        if (span->cause == CAUSE_CPU)
            continue;
        bool timed_out = span->cause == CAUSE_LOCK && span->subject && span->wait->flags & WAIT_INTERRUPT_WOKE;
        if (timed_out && next && next->task == span->task && next->subject == span->subject &&
            next->site == span->site && next->waker != NO_TASK) {
            span->waker = next->waker;
            span->waker_role = next->waker_role;
            span->retries = (uint32_t)(next - span) + next->retries;
        }
        next = span;
    }
}

struct error *timeline_init(struct timeline *timeline, const struct profile *profile, const struct selection *selection)
{
    *timeline = (struct timeline){.profile = profile};
    if (selection->metric && strcmp(selection->metric, METRIC_WALL) != 0 && strcmp(selection->metric, METRIC_WAIT) != 0)
        return error_new("--metric: this measures waits; 'dwell report --metric %s' shows that", selection->metric);
    struct time_range range =
        selection->by_time ? (struct time_range){selection->from_ns, selection->until_ns} : ALL_TIME;
    uint64_t end_ns = MIN(range.until_ns, profile->info.duration_ns);
    timeline->duration_ns = end_ns - MIN(range.from_ns, end_ns);
    TRY_ALLOC(timeline->view = calloc(1, sizeof(*timeline->view)));
    *timeline->view = (struct view){.profile = profile,
                                    .selection = *selection,
                                    .metric = METRIC_WAIT,
                                    .range = range,
                                    .hides_kernel = selection->user};
    TRY(view_fold(timeline->view));
    timeline->profile = timeline->view->profile;
    TRY(profile_create(&timeline->view->names));

    CLEANUP(frame_table_deinit) struct frame_table frames = {0};
    CLEANUP(filter_deinit) struct filter filter = {0};
    TRY(frame_table_init(&frames, timeline->view, selection));
    TRY(filter_init(&filter, &frames));
    TRY(sites_init(&timeline->sites, &frames));
    TRY_ALLOC(timeline->thread_roles = calloc(profile->threads.count, sizeof(*timeline->thread_roles)));
    TRY(roles_assign(&timeline->sites, selection->threads, timeline->thread_roles));
    TRY(list_tasks(timeline));
    TRY(list_samples(timeline, &filter));
    give_to_tasks(timeline);
    join_retries(timeline);
    join_lock_retries(timeline);
    return NULL;
}

void timeline_deinit(struct timeline *timeline)
{
    sites_deinit(&timeline->sites);
    vector_deinit(&timeline->tasks);
    vector_deinit(&timeline->spans);
    vector_deinit(&timeline->ticks);
    free(timeline->thread_tasks);
    free(timeline->thread_roles);
    if (timeline->view)
        view_destroy(timeline->view);
}

const struct span *task_span_before(const struct task *task, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = task->span_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (task->spans[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &task->spans[low - 1] : NULL;
}

size_t task_ticks_before(const struct task *task, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = task->tick_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (task->ticks[middle].time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
