#include "collect/switch_tracker.h"

#include <sys/queue.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "collect/perf_registers.h"

#define PROBED_WAIT_NS (2 * MILLISECOND_NS)
#define PROBE_INTERVAL_NS MILLISECOND_NS
#define PROBE_BURST 256

/* A thread goes on switching for a moment after its exit is announced. */
#define ENDED_MEMORY_NS SECOND_NS

enum phase {
    PHASE_IN_DOUBT, /* either running or waiting, and all the while since `since_ns` */
    PHASE_RUNNING,
    PHASE_BLOCKED,
    PHASE_RUNNABLE,
    PHASE_ENDED, /* or no target */
};

struct followed {
    uint32_t pid, tid, inner_tid;
    uint64_t born_ns;
    struct wait_clock clock;
    uint64_t allowance_ns;

    enum phase phase;
    uint64_t since_ns;
    uint32_t facts;
    uint64_t futex;
    bool reported; /* this wait has been, so it is too late for a stack */

    TAILQ_ENTRY(followed) link;
    bool is_candidate;
    bool is_probed;         /* a probe is out, perhaps for an earlier wait */
    bool survey_awaits;     /* that probe */
    bool may_have_vanished; /* its exit may have been lost */
};

struct switch_tracker {
    struct switch_settings settings;
    uint64_t draws;
    struct map threads;                /* by tid */
    TAILQ_HEAD(, followed) candidates; /* for a probe, longest waiting first */
    struct probe *requests, **requests_end;
    uint64_t probes_paid_until_ns;
    size_t awaited_by_survey;

    unsigned gaps;        /* how many rings are losing records; the time before the start counts as one */
    uint64_t gap_edge_ns; /* when that last became, or ceased to be, none */
    uint64_t waiting_in_gap, lost_ns;
};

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

static void withdraw_candidate(struct switch_tracker *tracker, struct followed *thread)
{
    if (thread->is_candidate)
        TAILQ_REMOVE(&tracker->candidates, thread, link);
    thread->is_candidate = false;
}

static bool is_waiting(const struct followed *thread)
{
    return thread->phase == PHASE_BLOCKED || thread->phase == PHASE_RUNNABLE;
}

/* A runnable thread is no candidate, since /proc does not say where it is. */
static void enter(struct switch_tracker *tracker, struct followed *thread, enum phase phase, uint64_t time_ns)
{
    withdraw_candidate(tracker, thread);
    thread->phase = phase;
    thread->since_ns = time_ns;
    thread->facts = phase == PHASE_IN_DOUBT ? FACT_BEGAN_EARLIER : 0;
    thread->futex = 0;
    thread->reported = false;
    thread->is_candidate = !tracker->gaps && (phase == PHASE_BLOCKED || phase == PHASE_IN_DOUBT);
    if (thread->is_candidate)
        TAILQ_INSERT_TAIL(&tracker->candidates, thread, link);
}

static struct error *report_life(const struct followed *thread, uint64_t time_ns, struct event_sink sink)
{
    struct event event = {EVENT_ALIVE, time_ns, thread->pid, thread->tid,
                          .life = {thread->born_ns, thread->inner_tid, thread->phase == PHASE_ENDED}};
    return sink.handle(sink.context, &event);
}

static struct event wait_event(const struct followed *thread, uint64_t time_ns, uint64_t weight_ns)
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
    struct event event = wait_event(thread, time_ns, weight_ns);
    return sink.handle(sink.context, &event);
}

static void add_findings(struct event *event, const struct probe *probe)
{
    uint32_t flags = event->wait.facts.flags;
    event->wait.facts = probe->facts;
    event->wait.facts.flags |= flags;
    if (event->wait.repeated)
        return;
    event->wait.file_kind = probe->file_kind;
    if (probe->file_name)
        memcpy(event->wait.file_name, probe->file_name, strnlen(probe->file_name, FILE_NAME_BYTES - 1));
    event->sample.outcome = probe->outcome;
    event->sample.registers = perf_registers_in_call(probe->sp, probe->pc, &probe->facts);
    event->sample.copies[0] = probe->stack;
    event->sample.copy_count = probe->outcome == WALK_MISSED;
}

/* `probe` may be NULL. */
static struct error *report_going_on(struct switch_tracker *tracker, struct followed *thread, uint64_t time_ns,
                                     const struct probe *probe, struct event_sink sink)
{
    if (time_ns <= thread->since_ns)
        return NULL;
    struct event event = wait_event(thread, time_ns, time_ns - thread->since_ns);
    event.wait.goes_on = true;
    if (probe)
        add_findings(&event, probe);
    if (event.wait.facts.syscall == SYSCALL_FUTEX)
        thread->futex = event.wait.facts.arguments[0];
    thread->reported = true;
    withdraw_candidate(tracker, thread);
    return sink.handle(sink.context, &event);
}

/* A thread runs in order to exit. If it seems to be waiting, nothing says for how much longer it did. */
static struct error *end_life(struct switch_tracker *tracker, struct followed *thread, uint64_t time_ns,
                              struct event_sink sink)
{
    if (!thread || thread->phase == PHASE_ENDED)
        return NULL;
    enter(tracker, thread, PHASE_ENDED, time_ns);
    return report_life(thread, time_ns, sink);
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

static struct error *begin_gap(struct switch_tracker *tracker, uint64_t time_ns, struct event_sink sink)
{
    if (tracker->gaps++)
        return NULL;
    tracker->gap_edge_ns = time_ns;
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        tracker->waiting_in_gap += is_waiting(thread);
        TRY(is_waiting(thread) ? end_wait(tracker, thread, time_ns, sink) : NULL);
        if (thread->phase != PHASE_ENDED)
            enter(tracker, thread, PHASE_IN_DOUBT, time_ns);
    }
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
        TRY(end_life(tracker, thread, event->time_ns, sink));
        enum phase phase = tracker->settings.is_target(event->pid) ? PHASE_RUNNING : PHASE_ENDED;
        TRY(begin_life(tracker, event->pid, event->tid, phase, event->time_ns));
        thread = map_get(&tracker->threads, event->tid);
    }
    if (thread->phase == PHASE_ENDED || event->time_ns < thread->since_ns)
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
    if (earlier && earlier->born_ns >= event->time_ns)
        return NULL; /* the same thread, listed before its fork was read */
    TRY(end_life(tracker, earlier, event->time_ns, sink));
    const struct followed *parent = map_get(&tracker->threads, event->parent.tid);
    if (!parent || parent->phase == PHASE_ENDED)
        return NULL;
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
        TRY(thread->pid == event->pid ? end_life(tracker, thread, event->time_ns, sink) : NULL);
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
        return end_life(tracker, map_get(&tracker->threads, event->tid), event->time_ns, sink);
    case EVENT_GAP_ENDS:
        MAP_EACH(entry, &tracker->threads)
            ((struct followed *)entry->value)->may_have_vanished = true;
        return NULL;
    default:
        return NULL;
    }
}

static bool lacks_stack(const struct followed *thread)
{
    return !thread->reported && (thread->phase == PHASE_BLOCKED || thread->phase == PHASE_IN_DOUBT);
}

static bool needs_status(const struct followed *thread)
{
    return !thread->inner_tid || thread->may_have_vanished;
}

static struct error *ask_for_probe(struct switch_tracker *tracker, struct followed *thread)
{
    struct probe_request request = {thread->pid, thread->tid, thread->since_ns, .wants_stack = lacks_stack(thread)};
    request.futex = needs_status(thread) ? 0 : thread->futex;
    TRY_ALLOC(*tracker->requests_end = probe_create(request));
    tracker->requests_end = &(*tracker->requests_end)->next;
    thread->is_probed = true;
    withdraw_candidate(tracker, thread);
    return NULL;
}

struct error *switch_tracker_choose_probes(struct switch_tracker *tracker, uint64_t now_ns)
{
    uint64_t *paid_ns = &tracker->probes_paid_until_ns;
    for (struct followed *thread = TAILQ_FIRST(&tracker->candidates), *next; thread; thread = next) {
        if (thread->since_ns + PROBED_WAIT_NS > now_ns || *paid_ns > now_ns + PROBE_BURST * PROBE_INTERVAL_NS)
            break;
        next = TAILQ_NEXT(thread, link);
        if (thread->is_probed)
            continue;
        *paid_ns = MAX(*paid_ns, now_ns) + PROBE_INTERVAL_NS;
        TRY(ask_for_probe(tracker, thread));
    }
    return NULL;
}

struct probe *switch_tracker_requests(struct switch_tracker *tracker)
{
    tracker->requests_end = &tracker->requests;
    return TAKE(tracker->requests);
}

struct error *switch_tracker_take_probe(struct switch_tracker *tracker, const struct probe *probe,
                                        struct event_sink sink)
{
    struct followed *thread = map_get(&tracker->threads, probe->request.tid);
    bool for_survey = thread->survey_awaits;
    tracker->awaited_by_survey -= for_survey;
    thread->is_probed = thread->survey_awaits = false;
    if (thread->phase == PHASE_ENDED || thread->born_ns > probe->request.since_ns)
        return NULL;
    if (probe->state == PROBE_GONE)
        return end_life(tracker, thread, probe->time_ns, sink);
    if (probe->inner_tid) {
        thread->inner_tid = probe->inner_tid;
        thread->may_have_vanished = false;
        TRY(for_survey ? report_life(thread, probe->time_ns, sink) : NULL);
    }
    if (tracker->gaps || thread->since_ns != probe->request.since_ns)
        return NULL;

    if (thread->phase == PHASE_IN_DOUBT && probe->state == PROBE_BLOCKED)
        thread->phase = PHASE_BLOCKED;
    bool is_news = probe->state == PROBE_BLOCKED && probe->request.wants_stack;
    return is_waiting(thread) && (is_news || for_survey) ? report_going_on(tracker, thread, probe->time_ns, probe, sink)
                                                         : NULL;
}

static struct error *survey_thread(struct switch_tracker *tracker, struct followed *thread, uint64_t now_ns,
                                   uint64_t least_ns, struct event_sink sink)
{
    TRY(now_ns < thread->born_ns ? NULL : report_life(thread, now_ns, sink));
    bool is_due = !tracker->gaps && thread->phase != PHASE_RUNNING && now_ns >= thread->since_ns + least_ns;
    if (!needs_status(thread) && !(is_due && (lacks_stack(thread) || thread->futex)))
        return is_due ? report_going_on(tracker, thread, now_ns, NULL, sink) : NULL;
    TRY(thread->is_probed ? NULL : ask_for_probe(tracker, thread));
    tracker->awaited_by_survey += !thread->survey_awaits;
    thread->survey_awaits = true;
    return NULL;
}

static bool drop_if_long_ended(void *value, void *now_ns)
{
    struct followed *thread = value;
    if (thread->phase != PHASE_ENDED || thread->is_probed || thread->since_ns + ENDED_MEMORY_NS > *(uint64_t *)now_ns)
        return false;
    free(thread);
    return true;
}

struct error *switch_tracker_survey(struct switch_tracker *tracker, uint64_t now_ns, uint64_t least_ns,
                                    struct event_sink sink)
{
    map_remove_if(&tracker->threads, drop_if_long_ended, &now_ns);
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        TRY(thread->phase == PHASE_ENDED ? NULL : survey_thread(tracker, thread, now_ns, least_ns, sink));
    }
    return NULL;
}

bool switch_tracker_is_surveying(const struct switch_tracker *tracker)
{
    return tracker->awaited_by_survey > 0;
}

struct error *switch_tracker_keep_only(struct switch_tracker *tracker, const struct id_list *tids, uint64_t listed_ns,
                                       struct event_sink sink)
{
    MAP_EACH(entry, &tracker->threads) {
        struct followed *thread = entry->value;
        if (thread->born_ns < listed_ns && !id_list_has(tids, thread->tid))
            TRY(end_life(tracker, thread, listed_ns, sink));
    }
    return NULL;
}

uint64_t switch_tracker_lost_ns(const struct switch_tracker *tracker)
{
    return tracker->lost_ns;
}
