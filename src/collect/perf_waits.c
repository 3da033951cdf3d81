#include "collect/perf_waits.h"

#include "base/clock.h"
#include "collect/prober.h"
#include "collect/switch_tracker.h"
#include "process/cgroup.h"

#define ROUND_NS (5 * MILLISECOND_NS)
#define QUIET_ROUND_NS (20 * MILLISECOND_NS) /* once no thread has blocked for a while */
#define QUIET_AFTER_NS (2 * SECOND_NS)

struct perf_waits {
    enum sampler_scope scope;
    int cgroup_fd;
    uint32_t own_pid;
    int64_t clock_offset_ns;
    struct switch_tracker *tracker;
    struct prober *prober;
    const struct python_directory *python;

    bool started, survey_is_due;
    uint64_t survey_least_ns, last_blocking_ns;

    /* During a drain. */
    struct event_sink sink;
    struct probe *probes;
};

static uint64_t now_ns(const struct perf_waits *waits)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)waits->clock_offset_ns;
}

static bool is_target(uint32_t pid)
{
    return pid != (uint32_t)getpid() && !proc_is_kernel_thread(pid);
}

struct error *perf_waits_create(const struct collector_settings *settings, int64_t clock_offset_ns,
                                const struct python_directory *python, struct perf_waits **ret)
{
    CLEANUP(perf_waits_destroy_pointer) struct perf_waits *waits = malloc(sizeof(*waits));
    TRY_ALLOC(waits);
    *waits = (struct perf_waits){settings->scope, settings->cgroup_fd, (uint32_t)getpid(),
                                 .clock_offset_ns = clock_offset_ns, .python = python};
    struct switch_settings tracking = {(uint32_t)settings->period_ns, now_ns(waits), is_target};
    TRY(switch_tracker_create(tracking, &waits->tracker));
    TRY(prober_create(clock_offset_ns, &waits->prober));
    *ret = TAKE(waits);
    return NULL;
}

void perf_waits_destroy(struct perf_waits *waits)
{
    probe_destroy(waits->probes);
    prober_destroy_pointer(&waits->prober);
    switch_tracker_destroy_pointer(&waits->tracker);
    free(waits);
}

struct error *perf_waits_follow(struct perf_waits *waits, uint32_t pid, uint32_t tid)
{
    return switch_tracker_follow(waits->tracker, pid, tid, now_ns(waits));
}

struct error *perf_waits_note_others(struct perf_waits *waits, uint32_t pid)
{
    CLEANUP(id_list_deinit) struct id_list threads = {0};
    error_free(proc_list_threads(pid, &threads)); /* it may have gone */
    VECTOR_EACH(tid, &threads.ids)
        TRY(switch_tracker_note(waits->tracker, pid, *tid, now_ns(waits)));
    return NULL;
}

void perf_waits_start(struct perf_waits *waits)
{
    if (waits->started)
        return;
    waits->started = true;
    waits->last_blocking_ns = now_ns(waits);
    switch_tracker_start(waits->tracker, waits->last_blocking_ns);
}

uint64_t perf_waits_patience_ns(const struct perf_waits *waits)
{
    if (!waits->started)
        return UINT64_MAX;
    return now_ns(waits) < waits->last_blocking_ns + QUIET_AFTER_NS ? ROUND_NS : QUIET_ROUND_NS;
}

static struct error *follow_machine(struct perf_waits *waits)
{
    CLEANUP(id_list_deinit) struct id_list processes = {0};
    TRY(proc_list_processes(&processes));
    VECTOR_EACH(pid, &processes.ids) {
        CLEANUP(id_list_deinit) struct id_list threads = {0};
        error_free(is_target(*pid) ? proc_list_threads(*pid, &threads) : NULL); /* it may have gone */
        VECTOR_EACH(tid, &threads.ids)
            TRY(perf_waits_follow(waits, *pid, *tid));
    }
    return NULL;
}

static struct error *follow_members(struct perf_waits *waits, const struct id_list *members)
{
    VECTOR_EACH(tid, &members->ids) {
        uint32_t pid = switch_tracker_knows(waits->tracker, *tid) ? 0 : proc_process_of(*tid);
        TRY(pid && is_target(pid) ? perf_waits_follow(waits, pid, *tid) : NULL);
    }
    return NULL;
}

struct error *perf_waits_follow_scope(struct perf_waits *waits)
{
    if (waits->scope == SAMPLE_EVERYTHING)
        return follow_machine(waits);
    CLEANUP(id_list_deinit) struct id_list members = {0};
    TRY(cgroup_list_threads(waits->cgroup_fd, &members));
    return follow_members(waits, &members);
}

static struct error *take_probes_before(struct perf_waits *waits, uint64_t time_ns)
{
    while (waits->probes && waits->probes->time_ns < time_ns) {
        CLEANUP(probe_destroy_pointer) struct probe *probe = waits->probes;
        waits->probes = TAKE(probe->next);
        TRY(switch_tracker_take_probe(waits->tracker, probe, waits->sink));
    }
    return NULL;
}

static struct error *handle_event(void *context, const struct event *event)
{
    struct perf_waits *waits = context;
    TRY(take_probes_before(waits, event->time_ns));
    TRY(switch_tracker_handle(waits->tracker, event, waits->sink));
    if (event->kind == EVENT_SWITCH_OUT && !event->preempted && event->pid != waits->own_pid)
        waits->last_blocking_ns = event->time_ns;
    return event->kind < EVENT_SWITCH_IN ? waits->sink.handle(waits->sink.context, event) : NULL;
}

static void submit_probes(struct perf_waits *waits)
{
    struct probe *probes = switch_tracker_requests(waits->tracker);
    for (struct probe *probe = probes; probe; probe = probe->next) {
        if (!python_directory_find(waits->python, probe->request.pid, &probe->python))
            probe->python.family = 0;
    }
    prober_submit(waits->prober, probes);
}

struct error *perf_waits_drain(struct perf_waits *waits, struct ring_set *rings, event_handler *handle, void *context)
{
    waits->sink = (struct event_sink){handle, context};

    /* Nothing announces a move to another cgroup. A list is judged once the exits from before it have been read. */
    bool lists_cgroup = waits->scope == SAMPLE_CGROUP && waits->survey_is_due;
    CLEANUP(id_list_deinit) struct id_list members = {0};
    uint64_t listed_ns = now_ns(waits);
    TRY(lists_cgroup ? cgroup_list_threads(waits->cgroup_fd, &members) : NULL);

    /* If a thread ran before a probe was done, the record of that is in a ring by now. */
    waits->probes = prober_collect(waits->prober);
    uint64_t until_ns = now_ns(waits);
    TRY(ring_set_drain(rings, until_ns, handle_event, waits));
    TRY(take_probes_before(waits, UINT64_MAX));

    TRY(lists_cgroup ? switch_tracker_keep_only(waits->tracker, &members, listed_ns, waits->sink) : NULL);
    TRY(follow_members(waits, &members));
    TRY(switch_tracker_choose_probes(waits->tracker, until_ns));
    TRY(waits->survey_is_due ? switch_tracker_survey(waits->tracker, until_ns, waits->survey_least_ns, waits->sink)
                             : NULL);
    waits->survey_is_due = false;
    submit_probes(waits);
    return NULL;
}

void perf_waits_begin_survey(struct perf_waits *waits, uint64_t least_ns)
{
    if (perf_waits_is_surveying(waits))
        return;
    waits->survey_is_due = true;
    waits->survey_least_ns = least_ns;
}

bool perf_waits_is_surveying(const struct perf_waits *waits)
{
    return waits->survey_is_due || switch_tracker_is_surveying(waits->tracker);
}

uint64_t perf_waits_lost_ns(const struct perf_waits *waits)
{
    return switch_tracker_lost_ns(waits->tracker);
}
