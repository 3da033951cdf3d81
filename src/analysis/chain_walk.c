#include "analysis/chain_walk.h"

#include "base/clock.h"

#define NEAR_NS (50 * MILLISECOND_NS)

const char *thread_state_name(uint32_t state)
{
    return state == STATE_RUNNING ? "running" : state == STATE_UNSEEN ? "unseen" : wait_cause_name(state);
}

static int compare_releases(const void *first, const void *second)
{
    const struct span *a = *(const struct span *const *)first, *b = *(const struct span *const *)second;
    if (a->subject != b->subject)
        return COMPARE(a->subject, b->subject);
    return a->end_ns != b->end_ns ? COMPARE(a->end_ns, b->end_ns) : COMPARE(a, b);
}

static bool is_for_known_lock(const struct span *span)
{
    return span->cause == CAUSE_LOCK && span->subject;
}

struct error *chain_walker_init(struct chain_walker *walker, const struct timeline *timeline)
{
    *walker = (struct chain_walker){timeline};
    VECTOR_EACH(span, &timeline->spans) {
        if (is_for_known_lock(span) && span->waker != NO_TASK && !span->retries)
            TRY_ALLOC(VECTOR_PUSH(&walker->releases, span));
    }
    VECTOR_SORT(&walker->releases, compare_releases);
    return NULL;
}

void chain_walker_deinit(struct chain_walker *walker)
{
    vector_deinit(&walker->releases);
}

/* In a convoy, a wait's own waker is only the last of the holders. Whoever releases the lock next holds it now. */
static const struct span *next_release(const struct chain_walker *walker, const struct span *span, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = walker->releases.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct span *release = walker->releases.items[middle];
        uint32_t subject = release->subject;
        if (subject < span->subject || (subject == span->subject && release->end_ns <= time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    const struct span *release = low < walker->releases.count ? walker->releases.items[low] : span;
    return release->subject == span->subject && release->waker != span->task ? release : span;
}

uint32_t task_running_stack(const struct task *task, uint64_t time_ns)
{
    size_t next = task_ticks_before(task, time_ns);
    uint64_t before_ns = next ? time_ns - task->ticks[next - 1].time_ns : UINT64_MAX;
    uint64_t after_ns = next < task->tick_count ? task->ticks[next].time_ns - time_ns : UINT64_MAX;
    if (MIN(before_ns, after_ns) > NEAR_NS)
        return 0;
    return task->ticks[before_ns <= after_ns ? next - 1 : next].stack;
}

struct chain_end chain_walk(const struct chain_walker *walker, const struct span *span, uint64_t time_ns)
{
    const struct timeline *timeline = walker->timeline;
    bool same_lock = false; /* the supposed holder was itself in the queue, so go by its own waker */
    for (size_t links = 1;; links++) {
        const struct span *ended = is_for_known_lock(span) && !same_lock ? next_release(walker, span, time_ns) : span;
        const struct task *task = &timeline->tasks.items[ended->waker];
        struct chain_end end = {ended->waker, ended->waker_role, STATE_RUNNING};
        end.via = links > 1 ? span : NULL;
        const struct span *next = task_span_before(task, time_ns);
        if (!next || next->end_ns <= time_ns) {
            /* A thread may have run for a sampling period before anything shows it. */
            if (time_ns < task->first_ns && task->first_ns - time_ns > 2 * MILLISECOND_NS)
                end.state = STATE_UNSEEN;
            else
                end.stack = task_running_stack(task, time_ns);
            return end;
        }
        if (next->waker == NO_TASK || links == CHAIN_MAX_LINKS)
            return (struct chain_end){next->task, next->role, next->cause, next, .via = end.via};
        same_lock = next->subject == span->subject;
        span = next;
    }
}
