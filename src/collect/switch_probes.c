#include "base/clock.h"
#include "collect/perf_registers.h"
#include "collect/switch_state.h"

#define PROBED_WAIT_NS (2 * MILLISECOND_NS)
#define PROBE_INTERVAL_NS MILLISECOND_NS
#define PROBE_BURST 256

/* A thread goes on switching for a moment after its exit is announced. */
#define ENDED_MEMORY_NS SECOND_NS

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
    event->sample.python_words = probe->python_words;
    event->sample.python_word_count = probe->python_word_count;
    event->sample.copies[0] = probe->stack;
    event->sample.copy_count = probe->outcome == WALK_MISSED;
}

/* `probe` may be NULL. */
static struct error *report_going_on(struct switch_tracker *tracker, struct followed *thread, uint64_t time_ns,
                                     const struct probe *probe, struct event_sink sink)
{
    if (time_ns <= thread->since_ns)
        return NULL;
    struct event event = followed_wait_event(thread, time_ns, time_ns - thread->since_ns);
    event.wait.goes_on = true;
    if (probe)
        add_findings(&event, probe);
    if (event.wait.facts.syscall == SYSCALL_FUTEX)
        thread->futex = event.wait.facts.arguments[0];
    thread->reported = true;
    followed_withdraw_candidate(tracker, thread);
    return sink.handle(sink.context, &event);
}

static bool lacks_stack(const struct followed *thread)
{
    return !thread->reported && !thread->unrecorded &&
           (thread->phase == PHASE_BLOCKED || thread->phase == PHASE_IN_DOUBT);
}

static bool needs_status(const struct followed *thread)
{
    return !thread->inner_tid || thread->may_have_vanished || thread->unrecorded;
}

static struct error *ask_for_probe(struct switch_tracker *tracker, struct followed *thread)
{
    struct probe_request request = {thread->pid, thread->tid, thread->since_ns, .wants_stack = lacks_stack(thread)};
    request.futex = needs_status(thread) ? 0 : thread->futex;
    TRY_ALLOC(*tracker->requests_end = probe_create(request));
    tracker->requests_end = &(*tracker->requests_end)->next;
    thread->is_probed = true;
    followed_withdraw_candidate(tracker, thread);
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
        return followed_end_life(tracker, thread, thread->since_ns, sink); /* when it was last heard of */
    if (probe->inner_tid) {
        thread->inner_tid = probe->inner_tid;
        thread->may_have_vanished = false;
    }
    TRY(for_survey ? followed_report_life(thread, probe->time_ns, sink) : NULL);
    if (tracker->gaps || thread->since_ns != probe->request.since_ns)
        return NULL;

    if (thread->phase == PHASE_IN_DOUBT && probe->request.wants_stack && probe->state == PROBE_BLOCKED)
        thread->phase = PHASE_BLOCKED;
    bool is_news = probe->state == PROBE_BLOCKED && probe->request.wants_stack;
    return followed_is_waiting(thread) && (is_news || for_survey)
               ? report_going_on(tracker, thread, probe->time_ns, probe, sink)
               : NULL;
}

static struct error *survey_thread(struct switch_tracker *tracker, struct followed *thread, uint64_t now_ns,
                                   uint64_t least_ns, struct event_sink sink)
{
    TRY(now_ns < thread->born_ns || thread->may_have_vanished ? NULL : followed_report_life(thread, now_ns, sink));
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
