/* Divides a frame into its parts, and finds who is behind one. */
#include "analysis/trace/pacing_steps.h"
#include "base/huge_pages.h"
#include "base/radix.h"
#include "base/search.h"

enum {
    MAX_SUSPECTS = 32,
};

/* The first row below `count` for which a condition on `row` fails. It holds for all before, and none after. */
#define PARTITION_POINT(row, count, condition)                   \
    ({                                                           \
        size_t low_ = 0;                                         \
        for (size_t high_ = (count); low_ < high_;) {            \
            size_t row = low_ + (high_ - low_) / 2; /* NOLINT */ \
            if (condition)                                       \
                low_ = (row) + 1;                                \
            else                                                 \
                high_ = (row);                                   \
        }                                                        \
        low_;                                                    \
    })

struct edge {
    uint64_t time_ns;
    enum phase_kind kind;
    int change;
};

typedef VECTOR(struct edge) edge_vector;

static bool add_edges(edge_vector *edges, enum phase_kind kind, uint64_t from_ns, uint64_t until_ns)
{
    return VECTOR_PUSH(edges, (struct edge){from_ns, kind, 1}) && VECTOR_PUSH(edges, (struct edge){until_ns, kind, -1});
}

static uint64_t waits_until_ns(const struct submission *submission)
{
    return submission->job && submission->job->is_split ? submission->job->started_ns : submission->time_ns;
}

static struct error *find_phases(struct divider *divider)
{
    const submission_vector *submissions = &divider->pacing->submissions;
    CLEANUP(vector_deinit) edge_vector edges = {0};
    TRY_ALLOC(VECTOR_RESERVE_HUGE(&edges, 4 * submissions->count));
    VECTOR_EACH(each, submissions) {
        TRY_ALLOC(add_edges(&edges, PHASE_QUEUED, each->time_ns, waits_until_ns(each)));
        if (each->job)
            TRY_ALLOC(add_edges(&edges, each->job->is_split ? PHASE_RUNNING : PHASE_UNSPLIT, waits_until_ns(each),
                                each->job->ended_ns));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&edges));
    TRY_ALLOC(VECTOR_RESERVE_HUGE(&divider->phases, edges.count + 1));
    long jobs[PHASE_IDLE] = {0};
    uint64_t now_ns = 0;
    size_t next = 0;
    VECTOR_EACH(edge, &edges) {
        if (edge->time_ns > now_ns) {
            struct phase phase = {edge->time_ns};
            while (phase.kind < PHASE_IDLE && !jobs[phase.kind])
                phase.kind++;
            while (next < submissions->count && waits_until_ns(&submissions->items[next]) <= now_ns)
                next++;
            phase.next = next < submissions->count ? &submissions->items[next] : NULL;
            TRY_ALLOC(VECTOR_PUSH(&divider->phases, phase));
            now_ns = edge->time_ns;
        }
        jobs[edge->kind] += edge->change;
    }
    TRY_ALLOC(VECTOR_PUSH(&divider->phases, (struct phase){UINT64_MAX, PHASE_IDLE}));
    return NULL;
}

static int compare_waits(const void *first, const void *second)
{
    const struct gpu_span *a = first, *b = second;
    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->first_event, b->first_event);
}

struct error *divider_init(struct divider *divider, const struct pacing *pacing)
{
    *divider = (struct divider){pacing};
    VECTOR_EACH(wait, &pacing->activity.fence_waits)
        TRY_ALLOC(VECTOR_PUSH(&divider->fence_waits, *wait));
    VECTOR_SORT(&divider->fence_waits, compare_waits);
    return find_phases(divider);
}

void divider_deinit(struct divider *divider)
{
    vector_deinit(&divider->phases);
    vector_deinit(&divider->fence_waits);
}

/* Takes the first phase's share off the front of a range. NULL when that is empty, as `last` is at first. */
static const struct phase *take_phase(const struct divider *divider, const struct phase *last, struct time_range *rest,
                                      struct time_range *ret)
{
    if (rest->from_ns >= rest->until_ns)
        return NULL;
    const struct phase *phase =
        last ? last + 1 : &divider->phases.items[VECTOR_COUNT_UP_TO(&divider->phases, until_ns, rest->from_ns)];
    *ret = (struct time_range){rest->from_ns, MIN(rest->until_ns, phase->until_ns)};
    rest->from_ns = ret->until_ns;
    return phase;
}

uint64_t divider_idle_ns(const struct divider *divider, const struct paced_frame *frame, struct time_range range)
{
    struct time_range rest = {MAX(range.from_ns, frame->from_ns), MIN(range.until_ns, frame->ready_ns)}, piece;
    uint64_t idle_ns = 0;
    for (const struct phase *phase = NULL; (phase = take_phase(divider, phase, &rest, &piece));)
        idle_ns += phase->kind == PHASE_IDLE ? piece.until_ns - piece.from_ns : 0;
    return idle_ns;
}

struct suspect {
    uint32_t id, tid;
    uint64_t time_ns;
};

/* One pass over a frame. */
struct division {
    const struct divider *divider;
    const struct pacing *pacing;
    uint32_t tid;
    uint64_t parts_ns[PART_COUNT];
    enum pacing_part blamed; /* whose suspects are wanted, or PART_COUNT */
    struct suspect suspects[MAX_SUSPECTS];
    size_t suspect_count;
};

static void suspect(struct division *division, uint32_t id, uint32_t tid, uint64_t time_ns)
{
    size_t row = 0;
    while (row < division->suspect_count && division->suspects[row].id != id)
        row++;
    if (row == MAX_SUSPECTS || !time_ns)
        return;
    if (row == division->suspect_count)
        division->suspects[division->suspect_count++] = (struct suspect){id, tid};
    division->suspects[row].time_ns += time_ns;
}

/* The jobs of a ring whose starts are known do not overlap. */
static uint64_t find_ring_holders(struct division *division, const gpu_job_vector *jobs, uint32_t ring,
                                  struct time_range range)
{
    uint64_t held_ns = 0;
    size_t first = PARTITION_POINT(row, jobs->count,
                                   jobs->items[row].ring < ring ||
                                       (jobs->items[row].ring == ring && jobs->items[row].ended_ns <= range.from_ns));
    for (size_t row = first; row < jobs->count && jobs->items[row].ring == ring; row++) {
        const struct gpu_job *job = &jobs->items[row];
        uint64_t time_ns = job->is_split ? overlap_ns(range, job->started_ns, job->ended_ns) : 0;
        held_ns += time_ns;
        if (division->blamed == PART_QUEUED_BEHIND)
            suspect(division, gpu_owner_of(division->pacing->profile, job->tid).id, job->tid, time_ns);
        if (job->ended_ns >= range.until_ns)
            break;
    }
    return held_ns;
}

static void divide_queued(struct division *division, uint32_t ring, struct time_range range)
{
    const struct gpu_activity *activity = &division->pacing->activity;
    uint64_t held_ns = find_ring_holders(division, &activity->jobs, ring, range) +
                       find_ring_holders(division, &activity->ownerless, ring, range);
    division->parts_ns[PART_QUEUED_BEHIND] += held_ns;
    division->parts_ns[PART_QUEUED_ALONE] += range.until_ns - range.from_ns - held_ns;
}

static void find_cpu_holders(struct division *division, uint16_t cpu, struct time_range range)
{
    const struct scheduling *scheduling = &division->pacing->scheduling;
    const struct stretch *stretches = scheduling->stretches.items;
    const uint32_t *running = scheduling->running.items;
    size_t first =
        PARTITION_POINT(row, scheduling->running.count,
                        stretches[running[row]].cpu < cpu ||
                            (stretches[running[row]].cpu == cpu && stretches[running[row]].end_ns <= range.from_ns));
    for (size_t row = first; row < scheduling->running.count; row++) {
        const struct stretch *holder = &stretches[running[row]];
        if (holder->cpu != cpu || holder->start_ns >= range.until_ns)
            break;
        suspect(division, holder->tid, holder->tid, overlap_ns(range, holder->start_ns, holder->end_ns));
    }
}

static void find_waker(struct division *division, const struct stretch *blocked, uint64_t time_ns)
{
    const struct scheduling *scheduling = &division->pacing->scheduling;
    for (size_t row = VECTOR_COUNT_UP_TO(&scheduling->wakeups, time_ns, blocked->end_ns); row--;) {
        const struct cpu_wakeup *wakeup = &scheduling->wakeups.items[row];
        if (wakeup->time_ns < blocked->end_ns)
            return;
        if (wakeup->tid == blocked->tid) {
            suspect(division, wakeup->waker_tid, wakeup->waker_tid, time_ns);
            return;
        }
    }
}

static void divide_by_state(struct division *division, struct time_range range)
{
    size_t count;
    const struct stretch *stretches = scheduling_find(&division->pacing->scheduling, division->tid, range, &count);
    uint64_t unknown_ns = range.until_ns - range.from_ns;
    for (size_t i = 0; i < count; i++) {
        const struct stretch *stretch = &stretches[i];
        struct time_range piece = {MAX(range.from_ns, stretch->start_ns), MIN(range.until_ns, stretch->end_ns)};
        uint64_t time_ns = overlap_ns(range, stretch->start_ns, stretch->end_ns);
        enum pacing_part part = PART_THREAD_BLOCKED;
        if (stretch->state == TASK_IS_RUNNING)
            part = PART_THREAD_RUNNING;
        else if (stretch->state == TASK_IS_WOKEN || stretch->state == TASK_IS_PREEMPTED)
            part = PART_THREAD_RUNNABLE;
        division->parts_ns[part] += time_ns;
        unknown_ns -= time_ns;
        if (part == division->blamed && part == PART_THREAD_RUNNABLE)
            find_cpu_holders(division, stretch->cpu, piece);
        else if (part == division->blamed && part == PART_THREAD_BLOCKED)
            find_waker(division, stretch, time_ns);
    }
    division->parts_ns[PART_THREAD_UNKNOWN] += unknown_ns;
}

static void divide_idle(struct division *division, struct time_range range)
{
    const struct gpu_span *waits = division->divider->fence_waits.items;
    size_t count = division->divider->fence_waits.count;
    uint32_t tid = division->tid;
    size_t first = PARTITION_POINT(
        row, count, waits[row].tid < tid || (waits[row].tid == tid && waits[row].end_ns <= range.from_ns));
    for (size_t row = first; row < count && waits[row].tid == tid && waits[row].start_ns < range.until_ns; row++) {
        uint64_t time_ns = overlap_ns(range, waits[row].start_ns, waits[row].end_ns);
        if (waits[row].start_ns > range.from_ns)
            divide_by_state(division, (struct time_range){range.from_ns, waits[row].start_ns});
        division->parts_ns[PART_THREAD_IN_FENCE] += time_ns;
        if (division->blamed == PART_THREAD_IN_FENCE && waits[row].job != NO_EVENT) {
            uint32_t owner = division->pacing->activity.jobs.items[waits[row].job].tid;
            suspect(division, gpu_owner_of(division->pacing->profile, owner).id, owner, time_ns);
        }
        range.from_ns = MIN(waits[row].end_ns, range.until_ns);
    }
    if (range.from_ns < range.until_ns)
        divide_by_state(division, range);
}

static void divide(struct division *division, const struct paced_frame *frame)
{
    struct time_range rest = {frame->from_ns, frame->ready_ns}, piece;
    for (const struct phase *phase = NULL; (phase = take_phase(division->divider, phase, &rest, &piece));) {
        if (phase->kind == PHASE_IDLE)
            divide_idle(division, piece);
        else if (phase->kind == PHASE_QUEUED)
            divide_queued(division, phase->next->job->ring, piece);
        else
            division->parts_ns[phase->kind == PHASE_RUNNING ? PART_RUNNING : PART_UNSPLIT] +=
                piece.until_ns - piece.from_ns;
    }
    division->parts_ns[PART_DISPLAY] = frame->until_ns - rest.from_ns;
}

/* The one that ended the longest time with nothing in flight. */
static uint32_t find_thread(const struct divider *divider, const struct paced_frame *frame)
{
    struct time_range rest = {frame->from_ns, frame->ready_ns}, piece;
    uint64_t longest_ns = 0;
    uint32_t tid = frame->tid;
    for (const struct phase *phase = NULL; (phase = take_phase(divider, phase, &rest, &piece));) {
        if (phase->kind == PHASE_IDLE && piece.until_ns - piece.from_ns > longest_ns) {
            longest_ns = piece.until_ns - piece.from_ns;
            tid = phase->next && phase->next->time_ns <= frame->ready_ns ? phase->next->tid : frame->tid;
        }
    }
    return tid;
}

void divider_divide(const struct divider *divider, struct paced_frame *frame)
{
    frame->tid = find_thread(divider, frame);
    struct division division = {divider, divider->pacing, frame->tid, .blamed = PART_COUNT};
    divide(&division, frame);
    memcpy(frame->parts_ns, division.parts_ns, sizeof(frame->parts_ns));
}

void divider_blame(const struct divider *divider, struct late_frame *late)
{
    struct division division = {divider, divider->pacing, late->frame->tid, .blamed = late->part};
    divide(&division, late->frame);
    for (size_t i = 0; i < division.suspect_count; i++) {
        if (division.suspects[i].time_ns > late->culprit_ns) {
            late->has_culprit = true;
            late->culprit_tid = division.suspects[i].tid;
            late->culprit_ns = division.suspects[i].time_ns;
        }
    }
}
