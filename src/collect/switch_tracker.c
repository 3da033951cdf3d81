#include "collect/switch_tracker.h"

#include "base/hash.h"
#include "collect/switch_state.h"

struct error *switch_tracker_create(struct switch_settings settings, struct switch_tracker **ret)
{
    struct switch_tracker *tracker = malloc(sizeof(*tracker));
    TRY_ALLOC(tracker);
    *tracker = (struct switch_tracker){.settings = settings, .gaps = 1};
    TAILQ_INIT(&tracker->candidates);
    tracker->requests_end = &tracker->requests;
    *ret = tracker;
    return NULL;
}

void switch_tracker_destroy(struct switch_tracker *tracker)
{
    MAP_EACH(entry, &tracker->threads)
        free(entry->value);
    map_deinit(&tracker->threads);
    probe_destroy(tracker->requests);
    free(tracker);
}

static uint64_t draw(struct switch_tracker *tracker)
{
    return hash_pair(hash_pair(tracker->settings.seed, tracker->draws++), tracker->settings.seed);
}

/* A runnable thread is no candidate, since /proc does not say where it is. */
static void enter(struct switch_tracker *tracker, struct followed *thread, enum phase phase, uint64_t time_ns)
{
    followed_withdraw_candidate(tracker, thread);
    thread->phase = phase;
    thread->since_ns = time_ns;
    thread->facts = phase == PHASE_IN_DOUBT ? FACT_BEGAN_EARLIER : 0;
    thread->futex = 0;
    thread->reported = false;
    thread->is_candidate = !tracker->gaps && (phase == PHASE_BLOCKED || phase == PHASE_IN_DOUBT);
    if (thread->is_candidate)
        TAILQ_INSERT_TAIL(&tracker->candidates, thread, link);
}

struct error *followed_report_life(const struct followed *thread, uint64_t time_ns, struct event_sink sink)
{
    struct event event = {EVENT_ALIVE, time_ns, thread->pid, thread->tid,
                          .life = {thread->born_ns, thread->inner_tid, thread->phase == PHASE_ENDED}};
    return sink.handle(sink.context, &event);
}

struct event followed_wait_event(const struct followed *thread, uint64_t time_ns, uint64_t weight_ns)
{
    struct event event = {EVENT_WAIT, time_ns, thread->pid, thread->tid, .sample.outcome = WALK_NOT_TAKEN};
    event.wait.facts = (struct wait_facts){.flags = thread->facts, .syscall = SYSCALL_UNKNOWN};
    event.wait.repeated = thread->reported;
    if (thread->phase == PHASE_RUNNABLE) {
        event.wait.times = (struct wait_times){thread->since_ns, thread->since_ns, .runnable_weight_ns = weight_ns};
    } else {
        event.wait.times = (struct wait_times){thread->since_ns, time_ns, .blocked_weight_ns = weight_ns};
        event.wait.facts.flags |= FACT_WAKING_UNSEEN;
    }
    return event;
}

static uint64_t weigh(struct switch_tracker *tracker, struct followed *thread, uint64_t now_ns)
{
    uint64_t length_ns = now_ns - thread->since_ns;
    if (thread->reported || length_ns >= tracker->settings.period_ns ||
        wait_allowance_take(&thread->allowance_ns, tracker->settings.period_ns, now_ns))
        return length_ns;
    return wait_clock_weigh(&thread->clock, length_ns, tracker->settings.period_ns, draw(tracker));
}

static struct error *end_wait(struct switch_tracker *tracker, struct followed *thread, uint64_t time_ns,
                              struct event_sink sink)
{
    uint64_t weight_ns = time_ns > thread->since_ns ? weigh(tracker, thread, time_ns) : 0;
    if (!weight_ns)
        return NULL;
    struct event event = followed_wait_event(thread, time_ns, weight_ns);
    return sink.handle(sink.context, &event);
}

struct error *followed_end_life(struct switch_tracker *tracker, struct followed *thread, uint64_t time_ns,
                                struct event_sink sink)
{
    if (!thread || thread->phase == PHASE_ENDED)
        return NULL;
    enter(tracker, thread, PHASE_ENDED, time_ns);
    return followed_report_life(thread, time_ns, sink);
}

/* An earlier owner of the id has ended by now. */
static struct error *begin_life(struct switch_tracker *tracker, uint32_t pid, uint32_t tid, enum phase phase,
                                uint64_t time_ns)
{
    struct followed *thread = map_get(&tracker->threads, tid);
    if (!thread) {
        AUTO_FREE struct followed *created = calloc(1, sizeof(*created));
        TRY_ALLOC(created && map_put(&tracker->threads, tid, created));
        thread = TAKE(created);
        wait_clock_next_tick(&thread->clock, tracker->settings.period_ns, (uint32_t)draw(tracker));
    }
    thread->pid = pid;
    thread->tid = tid;
    thread->inner_tid = 0;
    thread->born_ns = time_ns;
    thread->unrecorded = false;
    bool is_blind = tracker->gaps || time_ns < tracker->gap_edge_ns;
    enter(tracker, thread, is_blind ? PHASE_IN_DOUBT : phase, MAX(time_ns, tracker->gap_edge_ns));
    return NULL;
}

bool switch_tracker_knows(const struct switch_tracker *tracker, uint32_t tid)
{
    return map_get(&tracker->threads, tid);
}

struct error *switch_tracker_follow(struct switch_tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    const struct followed *thread = map_get(&tracker->threads, tid);
    return thread && thread->phase != PHASE_ENDED ? NULL : begin_life(tracker, pid, tid, PHASE_IN_DOUBT, time_ns);
}

struct error *switch_tracker_note(struct switch_tracker *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    if (switch_tracker_knows(tracker, tid))
        return NULL;
    TRY(begin_life(tracker, pid, tid, PHASE_IN_DOUBT, time_ns));
    ((struct followed *)map_get(&tracker->threads, tid))->unrecorded = true;
    return NULL;
}

static struct error *begin_gap(struct switch_tracker *tracker, uint64_t time_ns, struct event_sink sink)
{
    if (tracker->gaps++)
        return NULL;
    tracker->gap_edge_ns = time_ns;
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        tracker->waiting_in_gap += followed_is_waiting(thread);
        TRY(followed_is_waiting(thread) ? end_wait(tracker, thread, time_ns, sink) : NULL);
        if (thread->phase != PHASE_ENDED)
            enter(tracker, thread, PHASE_IN_DOUBT, time_ns);
    }
    /* All may be running at this instant, but the switches that are being lost are waits. */
    tracker->waiting_in_gap = MAX(tracker->waiting_in_gap, 1);
    return NULL;
}

static void end_gap(struct switch_tracker *tracker, uint64_t time_ns)
{
    if (--tracker->gaps)
        return;
    tracker->lost_ns += tracker->waiting_in_gap * (time_ns - MIN(time_ns, tracker->gap_edge_ns));
    tracker->waiting_in_gap = 0;
    tracker->gap_edge_ns = time_ns;
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        if (thread->phase != PHASE_ENDED)
            enter(tracker, thread, PHASE_IN_DOUBT, MAX(time_ns, thread->since_ns));
    }
}

void switch_tracker_start(struct switch_tracker *tracker, uint64_t time_ns)
{
    end_gap(tracker, time_ns);
}

static struct error *handle_switch(struct switch_tracker *tracker, const struct event *event, struct event_sink sink)
{
    if (tracker->gaps || event->time_ns < tracker->gap_edge_ns)
        return NULL;
    struct followed *thread = map_get(&tracker->threads, event->tid);
    if (!thread || thread->pid != event->pid) {
        TRY(followed_end_life(tracker, thread, event->time_ns, sink));
        enum phase phase = tracker->settings.is_target(event->pid) ? PHASE_RUNNING : PHASE_ENDED;
        TRY(begin_life(tracker, event->pid, event->tid, phase, event->time_ns));
        thread = map_get(&tracker->threads, event->tid);
    }
    if (thread->phase == PHASE_ENDED || thread->unrecorded || event->time_ns < thread->since_ns)
        return NULL;

    if (event->kind == EVENT_SWITCH_IN) {
        TRY(thread->phase == PHASE_RUNNING ? NULL : end_wait(tracker, thread, event->time_ns, sink));
        enter(tracker, thread, PHASE_RUNNING, event->time_ns);
    } else {
        enter(tracker, thread, event->preempted ? PHASE_RUNNABLE : PHASE_BLOCKED, event->time_ns);
        thread->facts = event->preempted ? FACT_PREEMPTED : 0;
    }
    return NULL;
}

static struct error *handle_fork(struct switch_tracker *tracker, const struct event *event, struct event_sink sink)
{
    struct followed *earlier = map_get(&tracker->threads, event->tid);
    const struct followed *parent = map_get(&tracker->threads, event->parent.tid);
    bool is_target = parent && parent->phase != PHASE_ENDED;
    bool inherits_events = is_target && !parent->unrecorded && parent->born_ns <= event->time_ns;
    if (earlier && earlier->born_ns >= event->time_ns) { /* the same thread, listed before its fork was read */
        earlier->unrecorded &= !inherits_events;
        return NULL;
    }
    TRY(followed_end_life(tracker, earlier, event->time_ns, sink));
    if (!inherits_events)
        return is_target ? switch_tracker_note(tracker, event->pid, event->tid, event->time_ns) : NULL;
    return begin_life(tracker, event->pid, event->tid, PHASE_RUNNABLE, event->time_ns);
}

/* An exec by any thread but the first gives it the first one's id, and nothing announces the end of its own. */
static struct error *handle_exec(struct switch_tracker *tracker, const struct event *event, struct event_sink sink)
{
    const struct followed *first = map_get(&tracker->threads, event->tid);
    if (!first || first->phase != PHASE_ENDED || first->pid != event->pid)
        return NULL;
    bool is_followed = false;
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        is_followed |= thread->pid == event->pid && thread->phase != PHASE_ENDED;
        TRY(thread->pid == event->pid ? followed_end_life(tracker, thread, event->time_ns, sink) : NULL);
    }
    return is_followed ? begin_life(tracker, event->pid, event->tid, PHASE_RUNNING, event->time_ns) : NULL;
}

struct error *switch_tracker_handle(struct switch_tracker *tracker, const struct event *event, struct event_sink sink)
{
    switch (event->kind) {
    case EVENT_SWITCH_IN:
    case EVENT_SWITCH_OUT:
        return handle_switch(tracker, event, sink);
    case EVENT_SWITCH_GAP_BEGINS:
        return begin_gap(tracker, event->time_ns, sink);
    case EVENT_SWITCH_GAP_ENDS:
        end_gap(tracker, event->time_ns);
        return NULL;
    case EVENT_FORK:
        return handle_fork(tracker, event, sink);
    case EVENT_EXEC:
        return handle_exec(tracker, event, sink);
    case EVENT_EXIT:
        return followed_end_life(tracker, map_get(&tracker->threads, event->tid), event->time_ns, sink);
    case EVENT_GAP_ENDS:
        MAP_EACH(entry, &tracker->threads)
            ((struct followed *)entry->value)->may_have_vanished = true;
        return NULL;
    default:
        return NULL;
    }
}

struct error *switch_tracker_keep_only(struct switch_tracker *tracker, const struct id_list *tids, uint64_t listed_ns,
                                       struct event_sink sink)
{
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        if (thread->born_ns < listed_ns && !id_list_has(tids, thread->tid))
            TRY(followed_end_life(tracker, thread, listed_ns, sink));
    }
    return NULL;
}

uint64_t switch_tracker_lost_ns(const struct switch_tracker *tracker)
{
    return tracker->lost_ns;
}
