/*
 * No event marks the start of a job. A ring runs one at a time in the order of their hand-over, so a job starts when it
 * has been handed over and the one before has let go. Where the events leave doubt of that, the job is not split.
 */
#include "analysis/trace/gpu_join.h"

struct ring_state {
    uint64_t released_ns;
    uint64_t doubt_ns;    /* the last end that may have been on this ring */
    uint32_t latest_hand; /* the event, among the jobs that have ended */
};

struct settler {
    struct gpu_join *join;
    struct ring_state *rings;
    uint64_t doubt_ns; /* the last end on an unknown ring */
    bool *is_doubted;  /* for each trail, whether the end that it has may not be its own */
};

/* A job's "scheduled" fence has the context before that of its "finished" one, and the same sequence number. */
static bool is_scheduled_fence(const struct gpu_join *join, const struct gpu_trail *trail)
{
    if (!trail->is_bare_signal || trail->events[GPU_HANDED] != NO_EVENT)
        return false;
    uint64_t fence = trail->keys[GPU_KEY_FENCE].value;
    uint32_t finished = gpu_join_find(join, GPU_KEY_FENCE, gpu_fence_key((fence >> 32) + 1, fence));
    if (finished == NO_ROW)
        return false;
    const struct gpu_trail *other = &join->trails.items[finished];
    return !other->is_bare_signal || other->ring == trail->ring;
}

static uint32_t first_event(const struct gpu_trail *trail)
{
    return MIN(trail->events[GPU_SUBMITTED], MIN(trail->events[GPU_HANDED], trail->events[GPU_ENDED]));
}

static bool spans_gap(const struct gpu_join *join, uint32_t from_event, uint32_t to_event)
{
    return gpu_has_gap(join->activity, gpu_time_ns(join, from_event), gpu_time_ns(join, to_event));
}

/* Whether the job before has let go of the ring at a known time, or else before this one was handed over. */
static bool follows_known_job(const struct settler *settler, const struct gpu_trail *trail)
{
    const struct gpu_join *join = settler->join;
    if (trail->previous == NO_ROW)
        return true;
    const struct gpu_trail *previous = &join->trails.items[trail->previous];
    if (previous->was_preempted)
        return true;
    if (previous->events[GPU_ENDED] < trail->events[GPU_ENDED] && !settler->is_doubted[trail->previous])
        return true;
    /* With no gap in this job's life, an end that was lost came before it. */
    return !join->has_unseen_losses && spans_gap(join, previous->events[GPU_HANDED], trail->events[GPU_HANDED]);
}

static struct error *add_job(struct settler *settler, struct gpu_trail *trail, bool was_overtaken)
{
    struct gpu_join *join = settler->join;
    const struct ring_state *ring = &settler->rings[trail->ring];
    const uint32_t *events = trail->events;
    bool has_owner = events[GPU_SUBMITTED] != NO_EVENT;
    struct gpu_job job = {.submitted_ns = gpu_time_ns(join, first_event(trail)),
                          .handed_ns = gpu_time_ns(join, events[GPU_HANDED]),
                          .ended_ns = gpu_time_ns(join, events[GPU_ENDED]),
                          .ring = trail->ring,
                          .tid = has_owner ? join->trace->events.items[events[GPU_SUBMITTED]].tid : 0,
                          .submit_event = events[GPU_SUBMITTED],
                          .hand_event = events[GPU_HANDED],
                          .end_event = events[GPU_ENDED],
                          .was_preempted = trail->was_preempted};
    bool is_in_turn = !was_overtaken && !trail->was_preempted;
    job.started_ns = is_in_turn ? MAX(job.handed_ns, ring->released_ns) : job.handed_ns;
    job.is_split =
        is_in_turn && MAX(ring->doubt_ns, settler->doubt_ns) <= job.started_ns && follows_known_job(settler, trail);
    gpu_job_vector *jobs = has_owner ? &join->activity->jobs : &join->activity->ownerless;
    trail->job = has_owner ? (uint32_t)jobs->count : NO_EVENT;
    TRY_ALLOC(VECTOR_PUSH(jobs, job));
    return NULL;
}

static struct error *settle_release(struct settler *settler, const struct gpu_release *release)
{
    struct gpu_join *join = settler->join;
    uint64_t time_ns = gpu_time_ns(join, release->event);
    if (release->trail == NO_ROW) {
        settler->rings[release->ring].released_ns = time_ns;
        return NULL;
    }
    struct gpu_trail *trail = &join->trails.items[release->trail];
    if (is_scheduled_fence(join, trail))
        return NULL;
    if (trail->ring == NO_ROW) {
        settler->doubt_ns = time_ns;
        return NULL;
    }
    struct ring_state *ring = &settler->rings[trail->ring];
    uint32_t submit = trail->events[GPU_SUBMITTED], hand = trail->events[GPU_HANDED];
    bool was_handed = hand < release->event, was_overtaken = was_handed && hand < ring->latest_hand;
    bool is_whole = !spans_gap(join, first_event(trail), release->event);
    if (trail->end_is_loose && (!is_whole || (was_overtaken && !trail->was_preempted))) {
        settler->is_doubted[release->trail] = true;
        *(trail->keys[GPU_KEY_POINTER].is_set ? &settler->doubt_ns : &ring->doubt_ns) = time_ns;
        return NULL;
    }
    if (was_handed && is_whole && (submit == NO_EVENT || submit < hand))
        TRY(add_job(settler, trail, was_overtaken));
    *(trail->is_bare_signal || (trail->end_is_loose && !was_handed) ? &ring->doubt_ns : &ring->released_ns) = time_ns;
    if (was_handed)
        ring->latest_hand = MAX(ring->latest_hand, hand);
    return NULL;
}

static enum gpu_lack find_lack(const struct gpu_join *join, const struct gpu_trail *trail)
{
    if (spans_gap(join, first_event(trail), first_event(trail)))
        return GPU_LACKS_CONTINUITY;
    if (trail->events[GPU_SUBMITTED] == NO_EVENT)
        return GPU_LACKS_SUBMISSION;
    if (trail->events[GPU_HANDED] == NO_EVENT)
        return GPU_LACKS_HAND_OVER;
    return trail->events[GPU_ENDED] == NO_EVENT ? GPU_LACKS_END : GPU_LACKS_CONTINUITY;
}

static struct error *add_fragments(struct gpu_join *join)
{
    VECTOR_EACH(trail, &join->trails) {
        if (trail->job != NO_EVENT || is_scheduled_fence(join, trail))
            continue;
        struct gpu_fragment fragment = {trail->ring, first_event(trail), find_lack(join, trail),
                                        first_event(trail) == trail->events[GPU_SUBMITTED]};
        if (fragment.ring == NO_ROW)
            TRY(gpu_join_ring(join, text_of("unknown"), text_of(""), &fragment.ring));
        TRY_ALLOC(VECTOR_PUSH(&join->activity->fragments, fragment));
    }
    return NULL;
}

/* A counting sort. `moved_to`, unless it is NULL, gets the new row of each job. */
static struct error *order_by_ring(gpu_job_vector *jobs, size_t ring_count, uint32_t *moved_to)
{
    AUTO_FREE uint32_t *next = calloc(ring_count + 1, sizeof(*next));
    AUTO_FREE struct gpu_job *sorted = malloc((jobs->count + 1) * sizeof(*sorted));
    TRY_ALLOC(next && sorted);
    VECTOR_EACH(job, jobs)
        next[job->ring + 1]++;
    for (size_t ring = 1; ring < ring_count; ring++)
        next[ring] += next[ring - 1];
    for (size_t i = 0; i < jobs->count; i++) {
        uint32_t row = next[jobs->items[i].ring]++;
        sorted[row] = jobs->items[i];
        if (moved_to)
            moved_to[i] = row;
    }
    free(jobs->items);
    *jobs = (gpu_job_vector){TAKE(sorted), jobs->count, jobs->count + 1};
    return NULL;
}

struct error *gpu_settle(struct gpu_join *join)
{
    struct gpu_activity *activity = join->activity;
    AUTO_FREE struct ring_state *rings = calloc(activity->rings.count + 1, sizeof(*rings));
    AUTO_FREE bool *is_doubted = calloc(join->trails.count + 1, sizeof(*is_doubted));
    AUTO_FREE uint32_t *moved_to = calloc(join->trails.count + 1, sizeof(*moved_to));
    TRY_ALLOC(rings && is_doubted && moved_to);
    struct settler settler = {.join = join, .rings = rings, .is_doubted = is_doubted};
    VECTOR_EACH(release, &join->releases)
        TRY(settle_release(&settler, release));
    TRY(add_fragments(join));
    TRY(order_by_ring(&activity->jobs, activity->rings.count, moved_to));
    TRY(order_by_ring(&activity->ownerless, activity->rings.count, NULL));
    VECTOR_EACH(wait, &activity->fence_waits) {
        uint32_t job = wait->job == NO_ROW ? NO_EVENT : join->trails.items[wait->job].job;
        wait->job = job == NO_EVENT ? NO_EVENT : moved_to[job];
    }
    return NULL;
}
