#include "collect/hit_set.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "collect/late_close.h"
#include "collect/perf_record.h"
#include "collect/perf_registers.h"
#include "collect/perf_set.h"

/* A sample takes this much of its ring however little stack there is, and hits come in bursts. */
#define HIT_STACK_BYTES (16 * KIB)

/* The kernel lets go of tracepoints one at a time, and waits for RCU grace periods each time: tens of milliseconds. */
#define MOST_AWAITED_EVENTS 4

struct hit_set {
    const struct collector_settings *settings;
    const struct perf_set *perf;
    VECTOR(int) fds;    /* of links with BPF, and otherwise of events */
    struct map indexes; /* in the list, plus 1, by perf's id */
    uint32_t own_pid;
    bool is_in_namespace; /* for pids, other than the initial one */
    bool enabled;
    uint64_t skipped_before, skipped; /* by the kernel: before the start, and from then until the end */
};

static struct error *explain(int code, const struct listed_event *event)
{
    if (code == EMFILE)
        return error_new("cannot record %s, as descriptors have run out; ask for fewer events, or raise `ulimit -Hn`",
                         event->name);
    if (code == EACCES || code == EPERM)
        return error_new("cannot record %s: %s", event->name,
                         geteuid() ? "it needs root or CAP_PERFMON; run dwell with sudo"
                                   : "the kernel does not allow it to be sampled; `dwell trace` may record it");
    return error_system(code, "cannot record %s", event->name);
}

static struct error *keep(struct hit_set *set, int fd)
{
    if (VECTOR_PUSH(&set->fds, fd))
        return NULL;
    close(fd);
    return error_no_memory();
}

/* A tracepoint runs its programs on every CPU and for every task, even though the event is never enabled. */
static struct error *attach(struct hit_set *set, uint32_t index)
{
    const struct listed_event *event = &set->settings->hits.events.items[index];
    struct perf_event_attr attributes = {
        .size = sizeof(attributes), .type = event->type, .config = event->config, .disabled = true};
    AUTO_CLOSE int fd = perf_event_open(&attributes, (struct perf_target){.pid = -1}, set->perf->online.cpus.items[0]);
    int link = fd < 0 ? -1 : bpf_sampler_link_tracepoint(set->perf->sampler, fd, index, event->period);
    return link < 0 ? explain(errno, event) : keep(set, link);
}

struct error *hit_set_create(const struct collector_settings *settings, const struct perf_set *perf,
                             struct hit_set **ret)
{
    CLEANUP(hit_set_destroy_pointer) struct hit_set *set = malloc(sizeof(*set));
    TRY_ALLOC(set);
    *set = (struct hit_set){
        .settings = settings, .perf = perf, .own_pid = (uint32_t)getpid(), .is_in_namespace = proc_own_pid_namespace()};
    for (uint32_t i = 0; perf->sampler && i < settings->hits.events.count; i++)
        TRY(attach(set, i));
    *ret = TAKE(set);
    return NULL;
}

void hit_set_destroy(struct hit_set *set)
{
    if (set->fds.count && set->settings->hits.events.count > MOST_AWAITED_EVENTS) {
        late_close(set->fds.items, set->fds.count);
    } else {
        VECTOR_EACH(fd, &set->fds)
            close(*fd);
    }
    vector_deinit(&set->fds);
    map_deinit(&set->indexes);
    free(set);
}

/* Only a copy of the event that belongs to the running thread gets user frames, which tells it from the subject's. */
static bool needs_user_frames(const struct hit_set *set, const struct listed_event *event)
{
    return set->settings->scope == SAMPLE_FOLLOWED && listed_event_has_subject(event);
}

static struct perf_event_attr attributes_of(const struct hit_set *set, const struct listed_event *event)
{
    struct perf_event_attr attributes = perf_event_sampler(event->period, HIT_STACK_BYTES, false);
    attributes.type = event->type;
    attributes.config = event->config;
    attributes.exclude_idle = false;
    attributes.exclude_callchain_user = !needs_user_frames(set, event);
    attributes.inherit = set->settings->scope == SAMPLE_FOLLOWED;
    /* With PERF_SAMPLE_PERIOD a hit is one sample, whatever it adds to the count. */
    attributes.sample_type |= PERF_SAMPLE_ID | (event->period == 1 ? PERF_SAMPLE_PERIOD : 0);
    return attributes;
}

/* Decoding drops all of dwell's hits. This keeps those of the thread that reads the rings from filling them. */
static void filter_out_reader(const struct hit_set *set, int fd)
{
    char filter[32];
    snprintf(filter, sizeof(filter), "common_pid != %u", set->own_pid);
    if (set->settings->scope != SAMPLE_FOLLOWED && !set->is_in_namespace)
        ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter);
}

static struct error *open_event(struct hit_set *set, size_t index, struct perf_target target, size_t slot)
{
    const struct listed_event *event = &set->settings->hits.events.items[index];
    struct perf_event_attr attributes = attributes_of(set, event);
    int fd = perf_event_open_fitting(&attributes, target, set->perf->online.cpus.items[slot]);
    if (fd < 0)
        return explain(errno, event);
    TRY(keep(set, fd));
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->perf->ring_owners[RING_OF_HITS].fds.items[slot]))
        return explain(errno, event);
    TRY_ALLOC(map_put(&set->indexes, id, (void *)(index + 1)));
    filter_out_reader(set, fd);
    if (set->enabled)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

struct error *hit_set_open(struct hit_set *set, struct perf_target target)
{
    for (size_t index = 0; index < set->settings->hits.events.count; index++) {
        for (size_t slot = 0; slot < set->perf->online.cpus.count; slot++)
            TRY(open_event(set, index, target, slot));
    }
    return NULL;
}

void hit_set_enable(struct hit_set *set, bool enabled)
{
    struct bpf_sampler *sampler = set->perf->sampler;
    if (sampler) {
        set->skipped = hit_set_lost(set);
        set->skipped_before = bpf_sampler_skipped_hits(sampler);
        __atomic_store_n(&bpf_sampler_control(sampler)->follows_hits, enabled, __ATOMIC_RELAXED);
    } else {
        VECTOR_EACH(fd, &set->fds)
            ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
    set->enabled = enabled;
}

uint64_t hit_set_lost(const struct hit_set *set)
{
    if (set->perf->sampler)
        return set->skipped + (set->enabled ? bpf_sampler_skipped_hits(set->perf->sampler) - set->skipped_before : 0);
    uint64_t total = 0;
    for (size_t i = 0; !set->enabled && i < set->fds.count; i++) /* until the end, the rings tell */
        total += perf_event_lost(set->fds.items[i]);
    return total;
}

static bool is_sample(struct cursor *record)
{
    struct perf_event_header header;
    cursor_copy(record, &header, sizeof(header));
    return header.type == PERF_RECORD_SAMPLE;
}

uint64_t hit_set_record_time_ns(struct cursor record)
{
    /* A sample begins with its ids, its time and its event's id, and every other record ends with them. */
    bool begins = is_sample(&record);
    cursor_bytes(&record, begins ? 2 * sizeof(uint32_t) : cursor_left(&record) - 2 * sizeof(uint64_t));
    return cursor_u64(&record);
}

/* Returns whether user frames followed the kernel's. */
static bool decode_frames(struct cursor *record, struct raw_sample *sample)
{
    uint64_t count = cursor_u64(record), kernel_end = 0;
    count = MIN(count, UINT16_MAX);
    const uint64_t *frames = (const void *)cursor_bytes(record, count * sizeof(uint64_t));
    while (frames && kernel_end < count && frames[kernel_end] != PERF_CONTEXT_USER)
        kernel_end++;
    if (kernel_end > 1 && frames[0] == PERF_CONTEXT_KERNEL) {
        sample->kernel_frames = frames + 1;
        sample->kernel_count = MIN(kernel_end - 1, (size_t)MAX_KERNEL_FRAMES);
    }
    return kernel_end < count;
}

/* Both an idle CPU and a task outside dwell's PID namespace read as 0. One that has been reaped reads as -1. */
static bool wants_hits_of(const struct hit_set *set, uint32_t pid)
{
    if (!pid)
        return set->settings->scope == SAMPLE_EVERYTHING && !set->is_in_namespace;
    return (int32_t)pid > 0 && pid != set->own_pid;
}

bool hit_set_decode(const struct hit_set *set, struct cursor record, struct event *ret)
{
    if (!is_sample(&record))
        return false;
    *ret = (struct event){.kind = EVENT_HIT, .pid = cursor_u32(&record)};
    uint32_t tid = cursor_u32(&record);
    ret->tid = (int32_t)tid > 0 ? tid : ret->pid; /* late in its exit, a thread has given up its id */
    ret->time_ns = cursor_u64(&record);
    uintptr_t number = (uintptr_t)map_get(&set->indexes, cursor_u64(&record));
    if (!number || !wants_hits_of(set, ret->pid))
        return false;
    ret->hit_event = (uint32_t)number - 1;
    const struct listed_event *event = &set->settings->hits.events.items[ret->hit_event];
    if (event->period == 1)
        cursor_u64(&record);
    bool has_user_frames = decode_frames(&record, &ret->sample);
    perf_record_decode_user_stack(&record, perf_registers_mask(), &ret->sample);
    /* The registers are the new program's already, which would seem to have called execve() from its entry point. */
    if (strcmp(event->name, "sched:sched_process_exec") == 0) {
        ret->sample.outcome = WALK_IN_EXEC;
        ret->sample.copy_count = 0;
    }
    bool is_subjects = needs_user_frames(set, event) && !has_user_frames && ret->sample.outcome != WALK_KERNEL_THREAD;
    return !record.failed && !is_subjects;
}
