#include "collect/hit_set.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "collect/hit_record.h"
#include "collect/late_close.h"
#include "collect/perf_set.h"
#include "pmu/open.h"

/* A sample takes its whole size in the ring however little stack there is, and hits at a period come in bursts. */
#define BURST_STACK_BYTES (16 * KIB)
#define LEAST_STACK_BYTES (8 * KIB)
#define MOST_STACK_BYTES (60 * KIB)
#define RING_FILLS_A_SECOND 30

/* The kernel lets go of tracepoints one at a time, and waits for RCU grace periods each time: tens of milliseconds. */
#define MOST_AWAITED_EVENTS 4

/* A listed counter, as this collector opens it. */
struct sampled_counter {
    const struct listed_event *event;
    const struct listed_counter *listed;
    struct perf_event_attr attributes;
};

struct open_counter {
    int fd;
    int clock_fd; /* see open_thread_clock(); or -1 */
    const struct sampled_counter *counter;
    bool was_evicted; /* which the kernel no longer tells once the thread has exited */
};

struct hit_set {
    const struct collector_settings *settings;
    const struct perf_set *perf;
    VECTOR(struct sampled_counter) counters; /* those of one group on one PMU are together, with the leader first */
    VECTOR(struct open_counter) opened;
    VECTOR(int) clock_fds;
    VECTOR(int) fds;  /* all of those, and those of companions and links */
    struct map by_id; /* the counters, by perf's */
    uint32_t own_pid;
    bool is_in_namespace; /* for pids, other than the initial one */
    bool enabled;
    uint64_t skipped_before, skipped; /* by the kernel: before the start, and from then until the end */
};

static uint32_t index_of(const struct hit_set *set, const struct listed_event *event)
{
    return (uint32_t)(event - set->settings->hits.events.items);
}

static struct error *explain(int code, const struct listed_event *event)
{
    const char *name = event->parsed.name;
    if (code == EMFILE)
        return error_new("cannot record %s, as descriptors have run out; ask for fewer events, or raise `ulimit -Hn`",
                         name);
    if ((code == EACCES || code == EPERM) && listed_event_is_tracepoint(event))
        return error_new("cannot record %s: %s", name,
                         geteuid() ? "it needs root or CAP_PERFMON; run dwell with sudo"
                                   : "the kernel does not allow it to be sampled; `dwell trace` may record it");
    return error_system(code, "cannot record %s", name);
}

static struct error *keep(struct hit_set *set, int fd)
{
    if (VECTOR_PUSH(&set->fds, fd))
        return NULL;
    close(fd);
    return error_no_memory();
}

/* A tracepoint runs its programs on every CPU and for every task, even though the event is never enabled. */
static struct error *attach_tracepoint(struct hit_set *set, const struct listed_event *event)
{
    const struct perf_event_attr *listed = listed_event_attributes(event);
    struct perf_event_attr attributes = {
        .size = sizeof(attributes), .type = listed->type, .config = listed->config, .disabled = true};
    union hit_cookie cookie = {.event = (uint16_t)index_of(set, event), .period = (uint32_t)listed->sample_period};
    AUTO_CLOSE int fd = perf_event_open(&attributes, (struct perf_target){.pid = -1}, set->perf->online.cpus.items[0]);
    int link = fd < 0 ? -1 : bpf_sampler_link_event(set->perf->sampler, fd, true, cookie);
    return link < 0 ? explain(errno, event) : keep(set, link);
}

/* Only a copy of the event that belongs to the running thread gets user frames, which tells it from the subject's. */
static bool needs_user_frames(const struct hit_set *set, const struct listed_event *event)
{
    return set->settings->scope == SAMPLE_FOLLOWED && listed_event_has_subject(event);
}

static uint32_t stack_bytes_at_frequency(const struct event_list *list, size_t ring_bytes)
{
    uint64_t hz = 0;
    VECTOR_EACH(event, &list->events)
        hz += listed_event_attributes(event)->freq ? listed_event_attributes(event)->sample_freq : 0;
    size_t bytes = ring_bytes / (hz / RING_FILLS_A_SECOND + 1) / KIB * KIB;
    return (uint32_t)MIN(MAX(bytes, LEAST_STACK_BYTES), MOST_STACK_BYTES);
}

static struct error *add_counter(struct hit_set *set, const struct listed_event *event, size_t part,
                                 uint32_t steady_stack_bytes)
{
    struct sampled_counter counter = {event, &event->counters.items[part]};
    const struct perf_event_attr *listed = &counter.listed->counter.attributes;
    counter.attributes = set->perf->sampler
                             ? hit_attributes(listed)
                             : hit_record_attributes(listed, listed->freq ? steady_stack_bytes : BURST_STACK_BYTES,
                                                     needs_user_frames(set, event));
    counter.attributes.inherit = !set->perf->sampler && set->settings->scope == SAMPLE_FOLLOWED;
    TRY_ALLOC(VECTOR_PUSH(&set->counters, counter));
    return NULL;
}

static struct error *add_group(struct hit_set *set, const struct listed_event *leader, uint32_t steady_stack_bytes)
{
    if (set->perf->sampler && listed_event_is_tracepoint(leader))
        return attach_tracepoint(set, leader);
    const struct listed_event *end = set->settings->hits.events.items + set->settings->hits.events.count;
    for (size_t part = 0; part < leader->counters.count; part++) {
        for (const struct listed_event *event = leader; event < end && event->leader == leader->leader; event++)
            TRY(add_counter(set, event, part, steady_stack_bytes));
    }
    return NULL;
}

struct error *hit_set_create(const struct collector_settings *settings, const struct perf_set *perf, size_t ring_bytes,
                             struct hit_set **ret)
{
    CLEANUP(hit_set_destroy_pointer) struct hit_set *set = malloc(sizeof(*set));
    TRY_ALLOC(set);
    *set = (struct hit_set){
        .settings = settings, .perf = perf, .own_pid = (uint32_t)getpid(), .is_in_namespace = proc_own_pid_namespace()};
    uint32_t steady_stack_bytes = stack_bytes_at_frequency(&settings->hits, ring_bytes);
    VECTOR_EACH(event, &settings->hits.events)
        TRY(event->leader == index_of(set, event) ? add_group(set, event, steady_stack_bytes) : NULL);
    *ret = TAKE(set);
    return NULL;
}

void hit_set_destroy(struct hit_set *set)
{
    size_t tracepoints = 0;
    VECTOR_EACH(event, &set->settings->hits.events)
        tracepoints += listed_event_is_tracepoint(event);
    if (set->fds.count && tracepoints > MOST_AWAITED_EVENTS) {
        late_close(set->fds.items, set->fds.count);
    } else {
        VECTOR_EACH(fd, &set->fds)
            close(*fd);
    }
    vector_deinit(&set->fds);
    vector_deinit(&set->clock_fds);
    vector_deinit(&set->opened);
    vector_deinit(&set->counters);
    map_deinit(&set->by_id);
    free(set);
}

/* Decoding drops all of dwell's hits. This keeps those of the thread that reads the rings from filling them. */
static void filter_out_reader(const struct hit_set *set, int fd)
{
    char filter[32];
    snprintf(filter, sizeof(filter), "common_pid != %u", set->own_pid);
    if (set->settings->scope != SAMPLE_FOLLOWED && !set->is_in_namespace)
        ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter);
}

static struct error *direct_to_ring(struct hit_set *set, const struct sampled_counter *counter, int fd, size_t slot)
{
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->perf->ring_owners[RING_OF_HITS].fds.items[slot]))
        return explain(errno, counter->event);
    TRY_ALLOC(map_put(&set->by_id, id, (void *)counter));
    if (listed_event_is_tracepoint(counter->event))
        filter_out_reader(set, fd);
    return NULL;
}

/* All that such an event writes is word of throttling. */
static struct error *direct_to_program(struct hit_set *set, const struct sampled_counter *counter, int fd, size_t slot)
{
    union hit_cookie cookie = {.event = (uint16_t)index_of(set, counter->event),
                               .flags = hit_flags(&counter->attributes),
                               .branch_type = (uint32_t)counter->attributes.branch_sample_type};
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->perf->ring_owners[RING_OF_SIDE_BAND].fds.items[slot]))
        return explain(errno, counter->event);
    int link = bpf_sampler_link_event(set->perf->sampler, fd, false, cookie);
    return link < 0 ? explain(errno, counter->event) : keep(set, link);
}

/* The first to open in a place leads the others. */
static struct error *open_in_group(struct hit_set *set, const struct listed_event *event,
                                   struct perf_event_attr *attributes, struct pmu_place *place, int *ret)
{
    struct perf_target target = {place->pid, place->is_cgroup};
    attributes->disabled = place->leader_fd < 0;
    *ret = perf_event_open_fitting(attributes, target, place->cpu, place->leader_fd);
    int code = errno;
    if (*ret < 0 && (listed_event_is_tracepoint(event) || code == EMFILE || code == ESRCH))
        return explain(code, event);
    if (*ret < 0) {
        CLEANUP(pmu_machine_deinit) struct pmu_machine machine = {0};
        return pmu_explain(&machine, &event->parsed, attributes, *place, code);
    }
    place->leader_fd = place->leader_fd < 0 ? *ret : place->leader_fd;
    return keep(set, *ret);
}

static struct error *open_companion(struct hit_set *set, const struct sampled_counter *counter, struct pmu_place *place)
{
    struct perf_event_attr attributes = hit_attributes(&counter->listed->companion);
    attributes.inherit = counter->attributes.inherit;
    return open_in_group(set, counter->event, &attributes, place, &(int){0});
}

static struct error *open_group(struct hit_set *set, struct sampled_counter *first, struct sampled_counter *end,
                                struct perf_target target, size_t slot, int clock_fd)
{
    struct pmu_place place = {target.pid, set->perf->online.cpus.items[slot], -1, target.is_cgroup};
    if (!listed_counter_works_on(first->listed, place.cpu))
        return NULL;
    TRY(first->listed->companion.size ? open_companion(set, first, &place) : NULL);
    for (struct sampled_counter *counter = first; counter < end; counter++) {
        int fd;
        TRY(open_in_group(set, counter->event, &counter->attributes, &place, &fd));
        TRY((set->perf->sampler ? direct_to_program : direct_to_ring)(set, counter, fd, slot));
        TRY_ALLOC(VECTOR_PUSH(&set->opened, (struct open_counter){fd, clock_fd, counter}));
    }
    if (set->enabled)
        ioctl(place.leader_fd, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    return NULL;
}

static bool leads(const struct hit_set *set, const struct sampled_counter *counter)
{
    return counter->event->leader == index_of(set, counter->event);
}

/*
 * A thread's event on one CPU counts as enabled wherever the thread runs, and loses some of that time when a child
 * exits. How long it could have run is told by an event beside it that needs no counter.
 */
static struct error *open_thread_clock(struct hit_set *set, struct perf_target target, size_t slot, int *ret)
{
    struct perf_event_attr attributes = perf_event_dummy();
    attributes.inherit = true;
    attributes.disabled = !set->enabled;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    *ret = perf_event_open(&attributes, target, set->perf->online.cpus.items[slot]);
    if (*ret < 0)
        return error_system(errno, "perf_event_open");
    TRY(keep(set, *ret));
    TRY_ALLOC(VECTOR_PUSH(&set->clock_fds, *ret));
    return NULL;
}

static struct error *open_on_cpu(struct hit_set *set, struct perf_target target, size_t slot)
{
    struct sampled_counter *counters = set->counters.items;
    int clock_fd = -1;
    if (counters[0].attributes.inherit && event_list_has(&set->settings->hits, listed_event_is_hardware))
        TRY(open_thread_clock(set, target, slot, &clock_fd));
    for (size_t first = 0, end; first < set->counters.count; first = end) {
        for (end = first + 1; end < set->counters.count && !leads(set, &counters[end]);)
            end++;
        TRY(open_group(set, &counters[first], &counters[end], target, slot, clock_fd));
    }
    return NULL;
}

struct error *hit_set_open(struct hit_set *set, struct perf_target target)
{
    for (size_t slot = 0; set->counters.count && slot < set->perf->online.cpus.count; slot++)
        TRY(open_on_cpu(set, target, slot));
    return NULL;
}

static void enable_clocks(const struct hit_set *set, bool enabled)
{
    VECTOR_EACH(fd, &set->clock_fds)
        ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void hit_set_enable(struct hit_set *set, bool enabled)
{
    struct bpf_sampler *sampler = set->perf->sampler;
    if (sampler) {
        set->skipped = hit_set_lost(set);
        set->skipped_before = bpf_sampler_skipped_hits(sampler);
        __atomic_store_n(&bpf_sampler_control(sampler)->follows_hits, enabled, __ATOMIC_RELAXED);
    }
    enable_clocks(set, false); /* they run within the time of the events, lest those seem to have missed some */
    VECTOR_EACH(opened, &set->opened) {
        if (leads(set, opened->counter))
            ioctl(opened->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
    }
    enable_clocks(set, enabled);
    set->enabled = enabled;
}

/* As hit_attributes() asks. What an old kernel leaves out is 0. */
struct reading {
    uint64_t count, enabled_ns, running_ns, lost;
    bool is_evicted;
};

static struct reading read_counter(int fd)
{
    struct reading reading = {0};
    ssize_t length = read(fd, &reading, offsetof(struct reading, is_evicted));
    return length > 0 ? reading : (struct reading){.is_evicted = length == 0};
}

uint64_t hit_set_lost(const struct hit_set *set)
{
    if (set->perf->sampler)
        return set->skipped + (set->enabled ? bpf_sampler_skipped_hits(set->perf->sampler) - set->skipped_before : 0);
    uint64_t total = 0;
    for (size_t i = 0; !set->enabled && i < set->opened.count; i++) /* until the end, the rings tell */
        total += read_counter(set->opened.items[i].fd).lost;
    return total;
}

void hit_set_read_times(struct hit_set *set, struct hit_times *times)
{
    memset(times, 0, set->settings->hits.events.count * sizeof(*times));
    VECTOR_EACH(opened, &set->opened) {
        const struct listed_event *event = opened->counter->event;
        if (!listed_event_is_hardware(event))
            continue;
        uint64_t thread_ns = opened->clock_fd < 0 ? 0 : read_counter(opened->clock_fd).running_ns;
        struct reading reading = read_counter(opened->fd);
        uint64_t wanted_ns = opened->clock_fd < 0 ? reading.enabled_ns : thread_ns;
        struct hit_times *sum = &times[index_of(set, event)];
        sum->running_ns += reading.running_ns;
        sum->missed_ns += wanted_ns - MIN(wanted_ns, reading.running_ns);
        opened->was_evicted |= reading.is_evicted;
        sum->is_evicted |= opened->was_evicted || times[event->leader].is_evicted;
    }
}

/* Both an idle CPU and a task outside dwell's PID namespace read as 0. One that has been reaped reads as -1. */
static bool wants_hits_of(const struct hit_set *set, const struct listed_event *event, uint32_t pid)
{
    if (!pid)
        return listed_event_is_tracepoint(event) && set->settings->scope == SAMPLE_EVERYTHING && !set->is_in_namespace;
    return (int32_t)pid > 0 && pid != set->own_pid;
}

bool hit_set_decode(const struct hit_set *set, struct cursor record, struct event *ret)
{
    const struct sampled_counter *counter = map_get(&set->by_id, hit_record_id(record));
    bool has_user_frames;
    if (!counter || !hit_record_decode(&counter->attributes, record, ret, &has_user_frames))
        return false;
    const struct listed_event *event = counter->event;
    ret->hit.event = index_of(set, event);
    /* The registers are the new program's already, which would seem to have called execve() from its entry point. */
    if (string_starts_with(event->parsed.name, "sched:sched_process_exec")) {
        ret->sample.outcome = WALK_IN_EXEC;
        ret->sample.copy_count = 0;
    }
    bool is_subjects = needs_user_frames(set, event) && !has_user_frames && ret->sample.outcome != WALK_KERNEL_THREAD;
    return wants_hits_of(set, event, ret->pid) && !is_subjects;
}
