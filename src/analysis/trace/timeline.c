#include "analysis/trace/timeline.h"

#include "base/radix.h"

#define NO_SLICE UINT32_MAX

/* A slice's place in a row. The key has the row's kind, owner and lane. */
struct placement {
    uint64_t key;
    uint32_t slice;
};

enum {
    KEY_OWNER_SHIFT = 8,
    KEY_KIND_SHIFT = 40,
};

struct builder {
    struct trace_timeline *timeline;
    const struct trace_scope *scope;
    struct scheduling scheduling;
    VECTOR(struct placement) placements;
    uint32_t *stretch_slices, *job_rows; /* what each stretch and each of the GPU's jobs became, or NO_SLICE */
    bool *is_shown;                      /* for each event */
};

static void builder_deinit(struct builder *builder)
{
    scheduling_deinit(&builder->scheduling);
    vector_deinit(&builder->placements);
    free(builder->stretch_slices);
    free(builder->job_rows);
    free(builder->is_shown);
}

static bool is_in_range(const struct builder *builder, uint64_t start_ns, uint64_t end_ns)
{
    struct time_range range = builder->scope->range;
    return start_ns < range.until_ns && (end_ns > range.from_ns || start_ns >= range.from_ns);
}

static bool is_wanted(const struct builder *builder, uint32_t tid, uint64_t start_ns, uint64_t end_ns)
{
    return is_in_range(builder, start_ns, end_ns) && trace_scope_keeps(builder->scope, tid);
}

static uint32_t next_slice(const struct builder *builder)
{
    return (uint32_t)builder->timeline->slices.count;
}

static struct error *place(struct builder *builder, enum row_kind kind, uint32_t owner, uint32_t slice)
{
    uint64_t key = (uint64_t)kind << KEY_KIND_SHIFT | (uint64_t)owner << KEY_OWNER_SHIFT;
    TRY_ALLOC(VECTOR_PUSH(&builder->placements, (struct placement){key, slice}));
    return NULL;
}

static struct error *add(struct builder *builder, enum row_kind kind, uint32_t owner, struct timeline_slice slice)
{
    if (slice.first_event != NO_EVENT)
        builder->is_shown[slice.first_event] = builder->is_shown[slice.last_event] = true;
    TRY(place(builder, kind, owner, next_slice(builder)));
    TRY_ALLOC(VECTOR_PUSH(&builder->timeline->slices, slice));
    return NULL;
}

static struct error *add_arrow(struct builder *builder, uint32_t event, uint32_t slice)
{
    builder->is_shown[event] = true;
    TRY_ALLOC(VECTOR_PUSH(&builder->timeline->arrows, (struct timeline_arrow){event, slice}));
    return NULL;
}

static struct timeline_slice instant(const struct builder *builder, enum slice_kind kind, uint32_t row, uint64_t detail)
{
    const struct trace_event *event = &builder->scope->trace->events.items[row];
    uint32_t tid = timeline_event_has_thread(event) ? event->tid : 0;
    return (struct timeline_slice){event->time_ns, event->time_ns, detail, tid, row, row, kind};
}

static struct error *add_event(struct builder *builder, uint32_t row, bool begins_arrow)
{
    struct timeline_slice slice = instant(builder, SLICE_EVENT, row, begins_arrow);
    if (slice.tid)
        return add(builder, ROW_THREAD_EVENTS, slice.tid, slice);
    return add(builder, ROW_CPU_EVENTS, builder->scope->trace->events.items[row].cpu, slice);
}

static struct error *add_scheduling(struct builder *builder)
{
    const struct scheduling *scheduling = &builder->scheduling;
    uint32_t *slices = builder->stretch_slices = calloc(scheduling->stretches.count + 1, sizeof(*slices));
    TRY_ALLOC(slices);
    for (size_t row = 0; row < scheduling->stretches.count; row++) {
        struct stretch stretch = scheduling->stretches.items[row];
        slices[row] = NO_SLICE;
        if (!is_wanted(builder, stretch.tid, stretch.start_ns, stretch.end_ns))
            continue;
        slices[row] = next_slice(builder);
        TRY(add(builder, ROW_THREAD, stretch.tid,
                (struct timeline_slice){stretch.start_ns, stretch.end_ns, stretch.cpu, stretch.tid, stretch.first_event,
                                        stretch.last_event, stretch.state}));
    }
    VECTOR_EACH(row, &scheduling->running) {
        if (slices[*row] != NO_SLICE)
            TRY(place(builder, ROW_CPU, scheduling->stretches.items[*row].cpu, slices[*row]));
    }
    VECTOR_EACH(wakeup, &scheduling->wakeups) {
        if (wakeup->stretch != NO_EVENT && slices[wakeup->stretch] != NO_SLICE)
            TRY(add_arrow(builder, wakeup->event, slices[wakeup->stretch]));
    }
    return NULL;
}

static struct error *add_job(struct builder *builder, const struct gpu_job *job, bool was_submitted)
{
    struct trace_timeline *timeline = builder->timeline;
    struct timeline_job shown = {job->ring, next_slice(builder), 0, was_submitted, job->was_preempted};
    uint64_t row = timeline->jobs.count, started_ns = job->is_split ? job->started_ns : job->handed_ns;
    if (was_submitted)
        TRY(add(builder, ROW_RING_QUEUED, job->ring,
                (struct timeline_slice){job->submitted_ns, job->handed_ns, row, job->tid, job->submit_event,
                                        job->hand_event, SLICE_JOB_QUEUED}));
    uint32_t tid = was_submitted ? job->tid : 0;
    if (started_ns > job->handed_ns)
        TRY(add(builder, ROW_RING_HANDED, job->ring,
                (struct timeline_slice){job->handed_ns, started_ns, row, tid, job->hand_event, job->hand_event,
                                        SLICE_JOB_HANDED}));
    shown.last_slice = next_slice(builder);
    TRY(add(builder, ROW_RING_RUNNING, job->ring,
            (struct timeline_slice){started_ns, job->ended_ns, row, tid, job->hand_event, job->end_event,
                                    job->is_split ? SLICE_JOB_RUNNING : SLICE_JOB_IN_FLIGHT}));
    TRY_ALLOC(VECTOR_PUSH(&timeline->jobs, shown));
    if (!was_submitted)
        return NULL;
    TRY(add_event(builder, job->submit_event, true));
    return add_arrow(builder, job->submit_event, shown.last_slice);
}

static struct error *add_jobs(struct builder *builder)
{
    const struct gpu_activity *gpu = &builder->timeline->pacing.activity;
    TRY_ALLOC(builder->job_rows = calloc(gpu->jobs.count + 1, sizeof(*builder->job_rows)));
    for (size_t row = 0; row < gpu->jobs.count; row++) {
        const struct gpu_job *job = &gpu->jobs.items[row];
        bool wanted = is_wanted(builder, job->tid, job->submitted_ns, job->ended_ns);
        builder->job_rows[row] = wanted ? (uint32_t)builder->timeline->jobs.count : NO_SLICE;
        TRY(wanted ? add_job(builder, job, true) : NULL);
    }
    VECTOR_EACH(job, &gpu->ownerless)
        TRY(is_wanted(builder, 0, job->handed_ns, job->ended_ns) ? add_job(builder, job, false) : NULL);
    VECTOR_EACH(fragment, &gpu->fragments) {
        struct timeline_slice slice = instant(builder, SLICE_FRAGMENT, fragment->event, fragment->lack);
        slice.tid = fragment->was_submitted ? slice.tid : 0;
        if (!builder->is_shown[fragment->event] && is_wanted(builder, slice.tid, slice.start_ns, slice.end_ns))
            TRY(add(builder, ROW_RING_FRAGMENTS, fragment->ring, slice));
    }
    return NULL;
}

static struct timeline_slice slice_of_span(const struct gpu_span *span, enum slice_kind kind, uint64_t detail)
{
    return (struct timeline_slice){span->start_ns,    span->end_ns,     detail, span->tid,
                                   span->first_event, span->last_event, kind};
}

static struct error *add_display(struct builder *builder)
{
    const struct gpu_activity *gpu = &builder->timeline->pacing.activity;
    VECTOR_EACH(wait, &gpu->fence_waits) {
        uint32_t job = wait->job == NO_EVENT ? NO_SLICE : builder->job_rows[wait->job];
        if (is_wanted(builder, wait->tid, wait->start_ns, wait->end_ns))
            TRY(add(builder, ROW_THREAD_FENCES, wait->tid,
                    slice_of_span(wait, SLICE_FENCE_WAIT, job == NO_SLICE ? 0 : job + 1)));
    }
    VECTOR_EACH(flip, &gpu->flips) {
        if (is_in_range(builder, flip->start_ns, flip->end_ns))
            TRY(add(builder, ROW_FLIPS, flip->unit, slice_of_span(flip, SLICE_FLIP, 0)));
    }
    VECTOR_EACH(mark, &gpu->vblanks) {
        struct timeline_slice slice = {mark->time_ns, mark->time_ns, mark->value, 0,
                                       mark->event,   mark->event,   SLICE_VBLANK};
        TRY(is_in_range(builder, slice.start_ns, slice.end_ns) ? add(builder, ROW_VBLANKS, mark->unit, slice) : NULL);
    }
    return NULL;
}

/* A frequency holds until the next change, or until one may have been missed. */
static struct error *add_frequencies(struct builder *builder)
{
    const struct gpu_activity *gpu = &builder->timeline->pacing.activity;
    for (size_t row = 0, gap = 0; row < gpu->frequencies.count; row++) {
        const struct gpu_mark *mark = &gpu->frequencies.items[row];
        uint64_t end_ns =
            row + 1 < gpu->frequencies.count ? mark[1].time_ns : builder->scope->profile->info.duration_ns;
        while (gap < gpu->gaps.count && gpu->gaps.items[gap].until_ns < mark->time_ns)
            gap++;
        end_ns = MAX(gap < gpu->gaps.count ? MIN(end_ns, gpu->gaps.items[gap].from_ns) : end_ns, mark->time_ns);
        struct timeline_slice slice = {mark->time_ns, end_ns,      mark->value,    0,
                                       mark->event,   mark->event, SLICE_FREQUENCY};
        TRY(is_in_range(builder, slice.start_ns, end_ns) ? add(builder, ROW_FREQUENCY, mark->unit, slice) : NULL);
    }
    return NULL;
}

static int compare_late_frames(const void *left, const void *right)
{
    const struct timeline_late_frame *a = left, *b = right;
    return COMPARE(a->details->frame->from_ns, b->details->frame->from_ns);
}

static struct error *add_late_frames(struct builder *builder)
{
    struct trace_timeline *timeline = builder->timeline;
    VECTOR_EACH(late, &timeline->pacing.late)
        TRY_ALLOC(VECTOR_PUSH(&timeline->late_frames, (struct timeline_late_frame){.details = late}));
    VECTOR_SORT(&timeline->late_frames, compare_late_frames);
    for (size_t row = 0; row < timeline->late_frames.count; row++) {
        const struct paced_frame *frame = timeline->late_frames.items[row].details->frame;
        timeline->late_frames.items[row].slice = next_slice(builder);
        TRY(add(builder, ROW_LATE_FRAMES, 0,
                (struct timeline_slice){frame->from_ns, frame->until_ns, row, frame->tid, NO_EVENT, NO_EVENT,
                                        SLICE_LATE_FRAME}));
    }
    return NULL;
}

static struct error *add_gaps_and_events(struct builder *builder)
{
    const struct trace_scope *scope = builder->scope;
    VECTOR_EACH(gap, &scope->trace->gaps) {
        uint64_t from_ns = MAX(gap->range.from_ns, scope->range.from_ns);
        uint64_t until_ns = MAX(MIN(gap->range.until_ns, scope->range.until_ns), from_ns);
        if (trace_gap_overlaps(gap, scope->range))
            TRY(add(builder, ROW_CPU_GAPS, gap->cpu,
                    (struct timeline_slice){from_ns, until_ns, gap->lost_events, 0, NO_EVENT, NO_EVENT, SLICE_GAP}));
    }
    for (uint32_t row = (uint32_t)scope->first; row < scope->end; row++) {
        if (!builder->is_shown[row] && trace_scope_keeps(scope, scope->trace->events.items[row].tid))
            TRY(add_event(builder, row, false));
    }
    return NULL;
}

static struct error *sort_by_start(const struct trace_timeline *timeline, struct placement *placements, size_t count)
{
    uint64_t key = placements->key;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        placements[i].key = timeline->slices.items[placements[i].slice].start_ns;
        is_sorted &= !i || placements[i - 1].key <= placements[i].key;
    }
    TRY_ALLOC(is_sorted || radix_sort(placements, count, sizeof(*placements)));
    for (size_t i = 0; i < count; i++)
        placements[i].key = key;
    return NULL;
}

/* Gives each of the placements that share a key the first lane that is free, and makes a row of each lane. */
static struct error *make_lanes(struct trace_timeline *timeline, struct placement *placements, size_t count)
{
    uint64_t ends_ns[TIMELINE_MAX_LANES] = {0}, key = placements->key;
    TRY(sort_by_start(timeline, placements, count));
    for (size_t i = 0; i < count; i++) {
        const struct timeline_slice *slice = &timeline->slices.items[placements[i].slice];
        size_t lane = 0;
        while (lane < TIMELINE_MAX_LANES && ends_ns[lane] > slice->start_ns)
            lane++;
        if (lane < TIMELINE_MAX_LANES)
            ends_ns[lane] = slice->end_ns;
        placements[i].key = lane;
    }
    TRY_ALLOC(radix_sort(placements, count, sizeof(*placements)));
    size_t i = 0;
    for (uint8_t lane = 0; i < count && lane < TIMELINE_MAX_LANES; lane++) {
        struct timeline_row row = {.owner = (uint32_t)(key >> KEY_OWNER_SHIFT),
                                   .first = (uint32_t)timeline->members.count,
                                   .kind = (uint8_t)(key >> KEY_KIND_SHIFT),
                                   .lane = lane};
        for (; i < count && placements[i].key == lane; i++)
            TRY_ALLOC(VECTOR_PUSH(&timeline->members, placements[i].slice));
        row.end = (uint32_t)timeline->members.count;
        TRY_ALLOC(VECTOR_PUSH(&timeline->rows, row));
    }
    timeline->crowded_out += count - i;
    return NULL;
}

static struct error *make_rows(struct builder *builder)
{
    TRY_ALLOC(VECTOR_RADIX_SORT(&builder->placements));
    struct placement *placements = builder->placements.items;
    for (size_t first = 0, end = 0; first < builder->placements.count; first = end) {
        while (end < builder->placements.count && placements[end].key == placements[first].key)
            end++;
        TRY(make_lanes(builder->timeline, placements + first, end - first));
    }
    return NULL;
}

struct error *trace_timeline_init(struct trace_timeline *timeline, const struct trace_scope *scope)
{
    *timeline = (struct trace_timeline){0};
    CLEANUP(builder_deinit) struct builder builder = {.timeline = timeline, .scope = scope};
    TRY_ALLOC(builder.is_shown = calloc(scope->trace->events.count + 1, sizeof(bool)));
    TRY(scheduling_init(&builder.scheduling, scope->trace));
    TRY(pacing_init(&timeline->pacing, scope));
    timeline->inconsistencies = builder.scheduling.inconsistencies;
    TRY(add_scheduling(&builder));
    TRY(add_jobs(&builder));
    TRY(add_display(&builder));
    TRY(add_frequencies(&builder));
    TRY(add_late_frames(&builder));
    TRY(add_gaps_and_events(&builder));
    TRY_ALLOC(VECTOR_RADIX_SORT(&timeline->arrows));
    return make_rows(&builder);
}

void trace_timeline_deinit(struct trace_timeline *timeline)
{
    pacing_deinit(&timeline->pacing);
    vector_deinit(&timeline->slices);
    vector_deinit(&timeline->members);
    vector_deinit(&timeline->rows);
    vector_deinit(&timeline->arrows);
    vector_deinit(&timeline->jobs);
    vector_deinit(&timeline->late_frames);
}

struct error *timeline_scope_init(struct trace_scope *scope, const struct view *view)
{
    struct selection selection = view->selection;
    selection.focus = selection.ignore = NULL;
    selection.label_count = 0;
    return trace_scope_init(scope, view->profile, &selection);
}

const char *slice_kind_name(enum slice_kind kind)
{
    static const char *const names[SLICE_KIND_COUNT] = {
        [TASK_IS_RUNNING] = "running",
        [TASK_IS_WOKEN] = "runnable (woken)",
        [TASK_IS_PREEMPTED] = "runnable (preempted)",
        [TASK_IS_SLEEPING] = "sleeping",
        [TASK_IS_UNINTERRUPTIBLE] = "uninterruptible",
        [TASK_IS_STOPPED] = "stopped",
        [SLICE_JOB_QUEUED] = "queued",
        [SLICE_JOB_HANDED] = "in the hardware's queue",
        [SLICE_JOB_RUNNING] = "on the GPU",
        [SLICE_JOB_IN_FLIGHT] = "in flight",
        [SLICE_FENCE_WAIT] = "fence wait",
        [SLICE_FLIP] = "flip",
        [SLICE_FREQUENCY] = "GPU frequency",
        [SLICE_GAP] = "not recorded",
        [SLICE_LATE_FRAME] = "late frame",
        [SLICE_VBLANK] = "vertical blank",
        [SLICE_FRAGMENT] = "incomplete job",
        [SLICE_EVENT] = "event",
    };
    return names[kind];
}

const char *timeline_lack_words(enum gpu_lack lack)
{
    static const char *const words[GPU_LACK_COUNT] = {
        [GPU_LACKS_SUBMISSION] = "its submission was not seen",
        [GPU_LACKS_HAND_OVER] = "its hand-over to the hardware was not seen",
        [GPU_LACKS_END] = "its end was not seen",
        [GPU_LACKS_CONTINUITY] = "it touches a gap, or its events do not fit together",
    };
    return words[lack];
}
