/* Where frames begin and end. An interval in which events may be missing is counted, and not measured. */
#include "analysis/trace/pacing_steps.h"
#include "base/search.h"

enum {
    MIN_FLIPS = 4,
    MAX_PLANES = 32,
    MAX_DOUBLED_PERCENT = 4,
};

struct finder {
    struct pacing *pacing;
    const struct trace_scope *scope;
    value_vector flaws; /* the times at which the process submitted jobs that are fragments, in order */
};

/* A ring none of whose jobs can be followed, such as a copy engine whose events were filtered, spoils no frame. */
static struct error *find_flaws(struct finder *finder)
{
    const struct pacing *pacing = finder->pacing;
    AUTO_FREE bool *is_followed = calloc(pacing->activity.rings.count + 1, sizeof(*is_followed));
    TRY_ALLOC(is_followed);
    VECTOR_EACH(submission, &pacing->submissions) {
        if (submission->job)
            is_followed[submission->job->ring] = true;
    }
    VECTOR_EACH(fragment, &pacing->activity.fragments) {
        const struct trace_event *event = &pacing->profile->trace->events.items[fragment->event];
        if (fragment->was_submitted && is_followed[fragment->ring] &&
            gpu_owner_of(pacing->profile, event->tid).id == pacing->owner.id)
            TRY_ALLOC(VECTOR_PUSH(&finder->flaws, event->time_ns));
    }
    return NULL;
}

static bool has_flaw(const struct finder *finder, uint64_t from_ns, uint64_t to_ns)
{
    const value_vector *flaws = &finder->flaws;
    size_t count = search_count_up_to(flaws->items, flaws->count, sizeof(*flaws->items), 0, to_ns);
    return count && flaws->items[count - 1] >= from_ns;
}

static void count_unknown(const struct finder *finder, uint64_t time_ns)
{
    finder->pacing->unknown_frames += trace_scope_has_time(finder->scope, time_ns);
}

static struct error *add_burst(struct finder *finder, const struct burst *burst, uint64_t previous_ready_ns)
{
    struct pacing *pacing = finder->pacing;
    struct paced_frame frame = {.from_ns = previous_ready_ns, .tid = burst->tid};
    frame.until_ns = frame.ready_ns = MAX(burst->ready_ns, previous_ready_ns);
    frame.submission_interval_ns = MAX(burst->first_ns - burst[-1].first_ns, burst->last_ns - burst[-1].last_ns);
    bool is_known = true;
    if (pacing->basis == PACING_VBLANKS) {
        struct refresh before = {0}, after = {0};
        is_known = display_find_refresh(pacing->cadence.display, previous_ready_ns, &before) &&
                   display_find_refresh(pacing->cadence.display, frame.ready_ns, &after);
        frame.from_ns = is_known ? before.range.until_ns : frame.from_ns;
        frame.until_ns = is_known ? after.range.until_ns : frame.until_ns;
        frame.refreshes = after.number - before.number;
    }
    uint64_t closed_ns = burst->last_ns + pacing->cadence.pause_ns; /* until then, more of it could have come */
    if (!is_known || closed_ns > pacing->profile->info.duration_ns || has_flaw(finder, burst[-1].first_ns, closed_ns) ||
        gpu_has_gap(&pacing->activity, burst[-1].first_ns, MAX(closed_ns, frame.until_ns)))
        count_unknown(finder, frame.until_ns);
    else if (frame.until_ns == frame.from_ns)
        pacing->doubled_frames += trace_scope_has_time(finder->scope, frame.until_ns);
    else
        TRY_ALLOC(VECTOR_PUSH(&pacing->frames, frame));
    return NULL;
}

static struct error *add_bursts(struct finder *finder)
{
    const struct cadence *cadence = &finder->pacing->cadence;
    uint64_t ready_ns = 0;
    for (size_t i = 1; i < cadence->bursts.count; i++) {
        ready_ns = MAX(ready_ns, cadence->bursts.items[i - 1].ready_ns);
        TRY(add_burst(finder, &cadence->bursts.items[i], ready_ns));
    }
    return NULL;
}

/* A flip can be requested while the jobs that draw its picture are in flight. */
static struct error *add_flips(struct finder *finder)
{
    struct pacing *pacing = finder->pacing;
    const struct gpu_span *previous = NULL;
    size_t next = 0;
    uint64_t drawn_ns = 0;
    VECTOR_EACH(flip, &pacing->activity.flips) {
        if (flip->unit != pacing->plane)
            continue;
        for (; next < pacing->submissions.count && pacing->submissions.items[next].time_ns <= flip->start_ns; next++)
            if (pacing->submissions.items[next].job)
                drawn_ns = MAX(drawn_ns, pacing->submissions.items[next].job->ended_ns);
        struct paced_frame frame = {.from_ns = previous ? previous->end_ns : 0,
                                    .ready_ns = MIN(MAX(flip->start_ns, drawn_ns), flip->end_ns),
                                    .until_ns = flip->end_ns,
                                    .tid = flip->tid};
        if (previous && (flip->follows_broken || gpu_has_gap(&pacing->activity, frame.from_ns, frame.until_ns) ||
                         has_flaw(finder, frame.from_ns, frame.until_ns)))
            count_unknown(finder, frame.until_ns);
        else if (previous && frame.until_ns > frame.from_ns)
            TRY_ALLOC(VECTOR_PUSH(&pacing->frames, frame));
        previous = flip;
    }
    return NULL;
}

/* The plane that the selected threads flip most. */
static bool choose_plane(struct pacing *pacing, const struct trace_scope *scope)
{
    size_t counts[MAX_PLANES] = {0};
    uint32_t tids[MAX_PLANES] = {0};
    VECTOR_EACH(flip, &pacing->activity.flips) {
        if (flip->unit >= MAX_PLANES || !trace_scope_keeps(scope, flip->tid))
            continue;
        tids[flip->unit] = flip->tid;
        if (++counts[flip->unit] > counts[pacing->plane])
            pacing->plane = flip->unit;
    }
    if (counts[pacing->plane] < MIN_FLIPS)
        return false;
    if (!pacing->owner.name)
        pacing->owner = gpu_owner_of(pacing->profile, tids[pacing->plane]);
    return true;
}

/*
 * Where jobs end close to a blank, jitter alone moves frames to either side of it, so that each one that seems late is
 * followed by two in one refresh. A queue of images hides that, and the ends of the jobs tell more.
 */
static bool ends_clear_of_blanks(const struct cadence *cadence)
{
    size_t doubled = 0;
    struct refresh previous = {0}, refresh;
    VECTOR_EACH(burst, &cadence->bursts) {
        if (display_find_refresh(cadence->display, burst->ready_ns, &refresh)) {
            doubled += refresh.range.until_ns <= previous.range.until_ns;
            previous = refresh;
        }
    }
    return 100 * doubled <= MAX_DOUBLED_PERCENT * cadence->bursts.count;
}

struct error *pacing_find_frames(struct pacing *pacing, const struct trace_scope *scope)
{
    if (choose_plane(pacing, scope))
        pacing->basis = PACING_FLIPS;
    else if (!pacing->cadence.bursts.count)
        return NULL;
    else if (!pacing->activity.jobs.count)
        pacing->basis = PACING_SUBMISSIONS;
    else
        pacing->basis =
            pacing->cadence.display && ends_clear_of_blanks(&pacing->cadence) ? PACING_VBLANKS : PACING_JOBS;
    struct finder finder = {pacing, scope};
    struct error *error = find_flaws(&finder);
    if (!error)
        error = pacing->basis == PACING_FLIPS ? add_flips(&finder) : add_bursts(&finder);
    vector_deinit(&finder.flaws);
    return error;
}
