#include "collect/heap_probes.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/map.h"
#include "collect/probed_set.h"

#define SWEEP_INTERVAL_NS (500 * MILLISECOND_NS)
#define NO_EXEC 1 /* a time before any, since a map cannot hold 0 */

struct heap_probes {
    struct collector_settings settings;
    struct sampler_control *control;
    struct probed_set *set; /* the thread's, once there is one */
    struct map members;     /* of a cgroup: the processes seen to run in it */
    uint64_t told_ns;       /* frees that were lost before this have been told of */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    struct map requests; /* the processes to examine, each with the time of its last exec */
    bool is_stopping;
    struct error *problem;
};

struct error *heap_probes_create(const struct collector_settings *settings, struct bpf_sampler *sampler,
                                 struct heap_probes **ret)
{
    CLEANUP(heap_probes_destroy_pointer) struct heap_probes *probes = malloc(sizeof(*probes));
    TRY_ALLOC(probes);
    *probes = (struct heap_probes){
        .settings = *settings,
        .control = bpf_sampler_control(sampler),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    TRY(probed_set_create(settings, sampler, &probes->set));
    TRY(probed_set_scan_cgroup(probes->set));
    *ret = TAKE(probes);
    return NULL;
}

void heap_probes_destroy(struct heap_probes *probes)
{
    heap_probes_enable(probes, false);
    if (probes->has_thread)
        pthread_join(probes->thread, NULL);
    probed_set_destroy_pointer(&probes->set);
    map_deinit(&probes->members);
    map_deinit(&probes->requests);
    error_free(probes->problem);
    free(probes);
}

static void keep_problem(struct heap_probes *probes, struct error *error)
{
    pthread_mutex_lock(&probes->mutex);
    if (!probes->problem)
        probes->problem = TAKE(error);
    pthread_mutex_unlock(&probes->mutex);
    error_free(error);
}

struct error *heap_probes_take_problem(struct heap_probes *probes)
{
    pthread_mutex_lock(&probes->mutex);
    struct error *problem = TAKE(probes->problem);
    pthread_mutex_unlock(&probes->mutex);
    return problem;
}

static bool is_stopping(const struct heap_probes *probes)
{
    return __atomic_load_n(&probes->is_stopping, __ATOMIC_RELAXED);
}

/* Empty if the time is up first. */
static struct map await_requests(struct heap_probes *probes, uint64_t until_ns)
{
    struct timespec until = {(time_t)(until_ns / SECOND_NS), (long)(until_ns % SECOND_NS)};
    pthread_mutex_lock(&probes->mutex);
    if (!probes->requests.count && !is_stopping(probes))
        pthread_cond_clockwait(&probes->changed, &probes->mutex, CLOCK_MONOTONIC, &until);
    struct map requests = probes->requests;
    probes->requests = (struct map){0};
    pthread_mutex_unlock(&probes->mutex);
    return requests;
}

static struct error *serve(struct heap_probes *probes, uint32_t pid, uint64_t exec_ns)
{
    TRY(exec_ns != NO_EXEC ? probed_set_note_end(probes->set, pid, exec_ns) : NULL);
    return error_wrap(probed_set_examine(probes->set, pid), "pid %u", pid);
}

static void *run(void *context)
{
    struct heap_probes *probes = context;
    pthread_setname_np(pthread_self(), "dwell uprobes");
    for (uint64_t sweep_ns = 0; !is_stopping(probes);) {
        CLEANUP(map_deinit) struct map requests = await_requests(probes, sweep_ns);
        MAP_EACH(request, &requests)
            if (!is_stopping(probes))
                keep_problem(probes, serve(probes, (uint32_t)request->key, (uintptr_t)request->value));
        if (clock_now_ns(CLOCK_MONOTONIC) >= sweep_ns && !is_stopping(probes)) {
            keep_problem(probes, probed_set_sweep(probes->set));
            keep_problem(probes, probed_set_scan_cgroup(probes->set));
            sweep_ns = clock_now_ns(CLOCK_MONOTONIC) + SWEEP_INTERVAL_NS;
        }
    }
    probed_set_destroy(TAKE(probes->set));
    return NULL;
}

void heap_probes_enable(struct heap_probes *probes, bool enabled)
{
    __atomic_store_n(&probes->control->follows_heap, enabled, __ATOMIC_SEQ_CST);
    if (enabled && !probes->has_thread) {
        int code = pthread_create(&probes->thread, NULL, run, probes);
        probes->has_thread = code == 0;
        keep_problem(probes, code ? error_system(code, "cannot follow new processes") : NULL);
    } else if (!enabled) {
        pthread_mutex_lock(&probes->mutex);
        __atomic_store_n(&probes->is_stopping, true, __ATOMIC_RELAXED);
        pthread_cond_signal(&probes->changed);
        pthread_mutex_unlock(&probes->mutex);
    }
}

static struct error *request(struct heap_probes *probes, uint32_t pid, uint64_t exec_ns)
{
    pthread_mutex_lock(&probes->mutex);
    exec_ns = MAX(exec_ns, (uintptr_t)map_get(&probes->requests, pid));
    bool is_added = map_put(&probes->requests, pid, (void *)(uintptr_t)exec_ns);
    pthread_cond_signal(&probes->changed);
    pthread_mutex_unlock(&probes->mutex);
    return is_added ? NULL : error_no_memory();
}

struct error *heap_probes_follow(struct heap_probes *probes, uint32_t pid)
{
    if (probes->has_thread)
        return request(probes, pid, NO_EXEC);
    if (pid == probes->settings.launched_pid && probes->settings.probed_program)
        TRY(probed_set_anticipate(probes->set, pid, probes->settings.probed_program));
    return probed_set_examine(probes->set, pid);
}

static bool is_target(const struct heap_probes *probes, uint32_t pid)
{
    if (probes->settings.scope == SAMPLE_CGROUP)
        return map_get(&probes->members, pid);
    return __atomic_load_n(&probes->control->followed[pid % PID_LIMIT / 32], __ATOMIC_RELAXED) >> pid % 32 & 1;
}

/* The side band tells of the whole machine, but only the members of the cgroup are sampled. */
static struct error *track_members(struct heap_probes *probes, const struct event *event)
{
    bool is_born = event->kind == EVENT_FORK && map_get(&probes->members, event->parent.pid);
    bool is_sampled = event->kind == EVENT_SAMPLE || event->kind == EVENT_ALLOCATION;
    if (event->kind == EVENT_EXIT && event->tid == event->pid)
        map_remove(&probes->members, event->pid);
    if (!(is_born || is_sampled) || map_get(&probes->members, event->pid) || event->pid == (uint32_t)getpid() ||
        (is_sampled && event->sample.outcome > WALK_TOO_DEEP))
        return NULL;
    TRY_ALLOC(map_put(&probes->members, event->pid, probes));
    return request(probes, event->pid, NO_EXEC);
}

struct relay {
    struct heap_probes *probes;
    event_handler *handle;
    void *context;
};

static struct error *tell_of_loss(const struct relay *relay, uint32_t pid, uint64_t time_ns)
{
    if (__atomic_load_n(&relay->probes->control->free_lost_ns, __ATOMIC_RELAXED) <= relay->probes->told_ns)
        return NULL;
    return relay->handle(relay->context, &(struct event){EVENT_FREES_LOST, time_ns, pid, pid});
}

static struct error *relay_event(void *context, const struct event *event)
{
    const struct relay *relay = context;
    TRY(relay->probes->settings.scope == SAMPLE_CGROUP ? track_members(relay->probes, event) : NULL);
    if (event->kind == EVENT_SAMPLE && relay->probes->settings.without_cpu)
        return NULL;
    bool is_new = event->kind == EVENT_FORK && event->tid == event->pid;
    bool has_new_code = event->kind == EVENT_EXEC || (event->kind == EVENT_MAPPING && event->mapping.identity.inode);
    if ((is_new || has_new_code) && is_target(relay->probes, event->pid))
        TRY(request(relay->probes, event->pid, event->kind == EVENT_EXEC ? event->time_ns : NO_EXEC));
    if (event->kind == EVENT_EXIT || event->kind == EVENT_EXEC)
        TRY(tell_of_loss(relay, event->pid, event->time_ns));
    return relay->handle(relay->context, event);
}

struct error *heap_probes_drain(struct heap_probes *probes, struct ring_set *rings, uint64_t until_ns,
                                event_handler *handle, void *context)
{
    struct relay relay = {probes, handle, context};
    TRY(ring_set_drain(rings, until_ns, relay_event, &relay));
    TRY(tell_of_loss(&relay, 0, until_ns));
    probes->told_ns = until_ns;
    return NULL;
}
