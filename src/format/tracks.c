#include "format/tracks.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/locks.h"
#include "base/clock.h"

/* Readers keep times in doubles or signed integers. This is 36 years, and leaves room for sums. */
#define MAX_TIME_NS (UINT64_C(1) << 60)
#define MAX_LAID_OUT_NS 1e15

/* Above any id that Linux gives. */
#define MAX_REAL_ID (UINT32_C(1) << 22)

struct named_thread {
    uint32_t pid, tid, row;
};

static int compare_threads(const void *left, const void *right)
{
    const struct named_thread *a = left, *b = right;
    if (a->pid != b->pid)
        return COMPARE(a->pid, b->pid);
    if ((a->tid == a->pid) != (b->tid == b->pid))
        return a->tid == a->pid ? -1 : 1;
    return COMPARE(a->tid, b->tid);
}

/* Readers tell threads and processes apart by their ids alone, and take 0 for the idle task. */
static struct error *give_ids(const struct profile *profile, struct named_thread *threads)
{
    AUTO_FREE uint32_t *pids = calloc(profile->strings.count, sizeof(*pids)); /* by the process's name */
    TRY_ALLOC(pids);
    uint32_t last_id = 0;
    VECTOR_EACH(thread, &profile->threads)
        last_id = MIN(MAX(last_id, MAX(thread->pid, thread->tid)), MAX_REAL_ID);
    for (uint32_t row = 0; row < profile->threads.count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        if (!thread->pid && !pids[thread->process_name])
            pids[thread->process_name] = ++last_id;
        uint32_t pid = thread->pid ? thread->pid : pids[thread->process_name];
        threads[row] = (struct named_thread){.pid = pid,
                                             .tid = thread->tid           ? thread->tid
                                                    : thread->thread_name ? ++last_id
                                                                          : pid,
                                             .row = row};
    }
    return NULL;
}

static struct error *find_tracks(struct tracks *tracks)
{
    const struct profile *profile = tracks->view->profile;
    size_t count = profile->threads.count;
    AUTO_FREE struct named_thread *threads = calloc(count, sizeof(*threads));
    TRY_ALLOC(threads && (tracks->thread_tracks = calloc(count, sizeof(*tracks->thread_tracks))));
    TRY(give_ids(profile, threads));
    qsort(threads, count, sizeof(*threads), compare_threads);
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_threads(&threads[i - 1], &threads[i]))
            TRY_ALLOC(VECTOR_PUSH(&tracks->all, (struct track){.pid = threads[i].pid, .tid = threads[i].tid}));
        tracks->thread_tracks[threads[i].row] = (uint32_t)tracks->all.count - 1;
    }
    return NULL;
}

static uint64_t clamp_ns(double ns)
{
    return ns >= (double)MAX_TIME_NS ? MAX_TIME_NS : ns > 0 ? (uint64_t)(ns + 0.5) : 0;
}

/* Until they are placed, steps are empty but for recorded waits, and without a clock their times are only ranks. */
static struct error *list_steps(struct tracks *tracks, const uint32_t *stack_ranks)
{
    const struct view *view = tracks->view;
    TRY_ALLOC(VECTOR_RESERVE(&tracks->steps, view->samples));
    for (uint32_t row = 0; row < view->profile->samples.count; row++) {
        if (!view->selected[row])
            continue;
        const struct profile_sample *sample = &view->profile->samples.items[row];
        uint64_t time_ns = stack_ranks ? stack_ranks[view->sample_stacks[row]] : MIN(sample->time_ns, MAX_TIME_NS);
        struct step step = {.start_ns = time_ns,
                            .end_ns = time_ns,
                            .weight = view_weight(view, sample),
                            .sample = row,
                            .track = tracks->thread_tracks[sample->thread]};
        struct track_wait wait;
        if (step_wait(tracks, &step, &wait)) {
            step.start_ns = wait.start_ns;
            step.end_ns = wait.end_ns;
        }
        TRY_ALLOC(VECTOR_PUSH(&tracks->steps, step));
    }
    return NULL;
}

/* The place of each of the view's stacks in an order that keeps those with the same callers together. */
static struct error *rank_stacks(const struct view *view, uint32_t *ranks)
{
    AUTO_FREE uint32_t *sizes = calloc(view->stacks.count, sizeof(*sizes));
    AUTO_FREE uint32_t *next_ranks = calloc(view->stacks.count, sizeof(*next_ranks));
    TRY_ALLOC(sizes && next_ranks);
    for (size_t row = view->stacks.count; row-- > 1;)
        sizes[view->stacks.items[row].caller] += ++sizes[row];
    for (size_t row = 1; row < view->stacks.count; row++) {
        uint32_t *next = &next_ranks[view->stacks.items[row].caller];
        next_ranks[row] = ranks[row] = *next + 1;
        *next += sizes[row];
    }
    return NULL;
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? COMPARE(a->end_ns, b->end_ns) : COMPARE(a->sample, b->sample);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Where the profile does not state its rate, the median time between a thread's samples serves. */
static struct error *find_interval(struct tracks *tracks)
{
    uint32_t frequency_hz = view_frequency_hz(tracks->view);
    CLEANUP(vector_deinit) VECTOR(uint64_t) gaps = {0};
    for (size_t i = 1; tracks->has_clock && !frequency_hz && i < tracks->steps.count; i++) {
        const struct step *step = &tracks->steps.items[i];
        if (step->track == step[-1].track && step->start_ns > step[-1].start_ns)
            TRY_ALLOC(VECTOR_PUSH(&gaps, step->start_ns - step[-1].start_ns));
    }
    VECTOR_SORT(&gaps, compare_times);
    if (!tracks->has_clock)
        tracks->interval_ns = MICROSECOND_NS;
    else if (frequency_hz)
        tracks->interval_ns = MAX(SECOND_NS / frequency_hz, 1);
    else
        tracks->interval_ns = gaps.count ? gaps.items[gaps.count / 2] : MILLISECOND_NS;
    return NULL;
}

static void find_unit(struct tracks *tracks)
{
    double total = 0;
    VECTOR_EACH(step, &tracks->steps)
        total += fabs(step->weight);
    tracks->unit_ns = tracks->view->unit == UNIT_NANOSECONDS ? 1 : (double)MICROSECOND_NS;
    while (isfinite(total) && total * tracks->unit_ns > MAX_LAID_OUT_NS)
        tracks->unit_ns /= 1000;
}

/* `next` is the track's next step, or NULL. */
static void place_step(const struct tracks *tracks, struct step *step, const struct step *next, uint64_t earliest_ns)
{
    if (!tracks->has_clock) {
        step->start_ns = earliest_ns;
        step->end_ns = MIN(earliest_ns + clamp_ns(fabs(step->weight) * tracks->unit_ns), MAX_TIME_NS);
    } else if (step->end_ns == step->start_ns) {
        step->end_ns += tracks->view->unit == UNIT_NANOSECONDS ? clamp_ns(step->weight) : tracks->interval_ns;
        step->end_ns = next ? MIN(step->end_ns, next->start_ns) : step->end_ns;
    }
    step->start_ns = MAX(step->start_ns, earliest_ns);
    step->end_ns = MAX(step->end_ns, step->start_ns + 1);
}

static void place_steps(struct tracks *tracks)
{
    const struct profile *profile = tracks->view->profile;
    VECTOR_EACH(step, &tracks->steps) {
        struct track *track = &tracks->all.items[step->track];
        bool is_last = step + 1 == tracks->steps.items + tracks->steps.count || step[1].track != step->track;
        place_step(tracks, step, is_last ? NULL : step + 1, track->step_count ? step[-1].end_ns : 0);
        if (!track->step_count++)
            track->steps = step;
        const struct profile_thread *thread = &profile->threads.items[profile->samples.items[step->sample].thread];
        track->process_name = thread->process_name;
        track->thread_name = thread->thread_name;
    }
}

struct error *tracks_init(struct tracks *tracks, const struct view *view)
{
    /* Neither bytes nor the waiting of other threads take a thread's time. */
    *tracks = (struct tracks){
        .view = view,
        .has_clock = view->profile->info.has_times && view->unit != UNIT_BYTES && !view_is_blame(view),
    };
    AUTO_FREE uint32_t *ranks = NULL;
    if (!tracks->has_clock) {
        TRY_ALLOC(ranks = calloc(view->stacks.count, sizeof(*ranks)));
        TRY(rank_stacks(view, ranks));
    }
    TRY(find_tracks(tracks));
    TRY(list_steps(tracks, ranks));
    VECTOR_SORT(&tracks->steps, compare_steps);
    TRY(find_interval(tracks));
    find_unit(tracks);
    place_steps(tracks);
    return NULL;
}

void tracks_deinit(struct tracks *tracks)
{
    vector_deinit(&tracks->all);
    vector_deinit(&tracks->steps);
    free(tracks->thread_tracks);
}

struct text track_name(const struct tracks *tracks, const struct track *track)
{
    uint32_t name = track->thread_name ? track->thread_name : track->process_name;
    return name ? tracks->view->profile->strings.items[name] : text_of(tracks->view->metric);
}

bool step_wait(const struct tracks *tracks, const struct step *step, struct track_wait *ret)
{
    const struct profile *profile = tracks->view->profile;
    struct profile_sample sample = profile->samples.items[step->sample];
    *ret = (struct track_wait){.details = profile->waits.items[sample.wait]};
    if (!tracks->has_clock || !sample.wait || !profile_stack_waits(profile, sample.stack, &ret->cause))
        return false;
    ret->is_sampled = sample.weight > (double)ret->details.length_ns;
    if (!wait_clip(&ret->details, &sample.time_ns, &sample.weight, tracks->view->range))
        return false;
    ret->start_ns = MIN(sample.time_ns, MAX_TIME_NS);
    ret->end_ns = ret->start_ns + MIN(ret->details.length_ns, MAX_TIME_NS);
    const struct track *waker = &tracks->all.items[tracks->thread_tracks[ret->details.waker_thread]];
    ret->waker = ret->details.waker_thread && waker->step_count ? waker : NULL;
    return true;
}

static void write_field(struct json *json, const char *key, struct buffer *value)
{
    if (value->length)
        json_text(json, key, buffer_text(value));
    json->buffer->failed |= value->failed;
    buffer_clear(value);
}

void track_wait_write(const struct tracks *tracks, const struct track_wait *wait, struct json *json)
{
    static const struct {
        enum wait_flag flag;
        const char *words;
    } remarks[] = {
        {WAIT_BEGAN_EARLIER, "began earlier"},  {WAIT_UNFINISHED, "unfinished"},
        {WAIT_PREEMPTED, "preempted"},          {WAIT_INTERRUPT_WOKE, "ended by a timer or a device"},
        {WAIT_OWNER_DEAD, "its owner is gone"}, {WAIT_WITH_RUNNABLE, "includes waiting for a CPU"},
    };
    const struct profile *profile = tracks->view->profile;
    CLEANUP(buffer_deinit) struct buffer value = {0};
    if (wait->details.subject)
        subject_describe(profile, wait->details.subject, &value);
    write_field(json, "subject", &value);

    const struct profile_thread *waker = &profile->threads.items[wait->details.waker_thread];
    if (wait->details.waker_thread)
        buffer_printf(&value, "%s (tid %" PRIu32 ")", profile_string(profile, waker->thread_name), waker->tid);
    write_field(json, "waker", &value);

    for (size_t i = 0; i < ARRAY_SIZE(remarks); i++)
        if (wait->details.flags & remarks[i].flag)
            buffer_printf(&value, "%s%s", value.length ? ", " : "", remarks[i].words);
    write_field(json, "remarks", &value);
}
