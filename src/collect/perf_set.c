#include "collect/perf_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#define SPARE_DESCRIPTORS 64 /* for the binaries, /proc and the output */

static struct error *keep(struct descriptors *descriptors, int fd)
{
    if (VECTOR_PUSH(&descriptors->fds, fd))
        return NULL;
    close(fd);
    return error_no_memory();
}

void perf_set_deinit(struct perf_set *set)
{
    for (size_t role = 0; role < RING_ROLE_COUNT; role++) {
        descriptors_deinit(&set->events[role]);
        descriptors_deinit(&set->ring_owners[role]);
    }
    vector_deinit(&set->online.cpus);
}

/* Older kernels map a ring's pages as they are first read, and each such fault would be a sample with more to read. */
static void touch_pages(const struct ring *ring)
{
    for (size_t offset = 0; offset < ring->data_bytes; offset += 4 * KIB)
        (void)((const volatile uint8_t *)ring->data)[offset];
}

/* Each ring belongs to an idle event of dwell's own, so that it outlives any target. */
static struct error *add_ring(struct perf_set *set, struct ring_set *rings, enum ring_role role, int cpu,
                              size_t data_bytes)
{
    for (data_bytes = MAX(data_bytes, (size_t)getpagesize());; data_bytes /= 2) {
        struct perf_event_attr owner = perf_event_dummy();
        owner.watermark = true;
        owner.wakeup_watermark = role == RING_OF_SIDE_BAND && !set->news_can_wait ? 1 : (uint32_t)data_bytes / 4;
        AUTO_CLOSE int fd = perf_event_open(&owner, (struct perf_target){.pid = set->sampler ? -1 : 0}, cpu);
        if (fd < 0)
            return error_system(errno, "perf_event_open");

        struct ring ring;
        struct error *error = ring_init(&ring, RING_PERF, fd, data_bytes);
        if (!error) {
            if (role == RING_OF_HITS && set->sees_own_faults)
                touch_pages(&ring);
            TRY(ring_set_add(rings, ring, role));
            return keep(&set->ring_owners[role], take_descriptor(&fd));
        }
        if (data_bytes <= MAX(role == RING_OF_SWITCHES ? LEAST_SWITCH_RING_BYTES : 64 * KIB, (size_t)getpagesize()))
            return error_wrap(error, "too little locked memory (see `dwell doctor`)");
        error_free(error);
    }
}

struct error *perf_set_add_rings(struct perf_set *set, struct ring_set *rings, enum ring_role role, size_t data_bytes)
{
    VECTOR_EACH(cpu, &set->online.cpus)
        TRY(add_ring(set, rings, role, *cpu, data_bytes));
    return NULL;
}

static struct error *open_event(struct perf_set *set, enum ring_role role, struct perf_target target, size_t slot)
{
    struct perf_event_attr *attributes = &set->attributes[role];
    int cpu = set->online.cpus.items[slot];
    int fd = perf_event_open_fitting(attributes, target, cpu, -1);
    if (fd < 0 && target.is_cgroup && (errno == ENOENT || errno == EBADF))
        return error_new("perf events cannot follow this cgroup, as it lacks the perf_event controller; BPF can");
    if (fd < 0)
        return error_system(errno, "perf_event_open");
    TRY(keep(&set->events[role], fd));

    /* BPF's clocks write no samples, only word of throttling. */
    bool runs_bpf = set->sampler && role == RING_OF_SAMPLES;
    if (runs_bpf)
        TRY(bpf_sampler_attach(set->sampler, fd));
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->ring_owners[runs_bpf ? RING_OF_SIDE_BAND : role].fds.items[slot]))
        return error_system(errno, "cannot direct a perf event to its buffer");
    if (set->enabled[role])
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

struct error *perf_set_open(struct perf_set *set, enum ring_role role, struct perf_target target)
{
    for (size_t slot = 0; slot < set->online.cpus.count; slot++)
        TRY(open_event(set, role, target, slot));
    return NULL;
}

static bool has_spare_descriptors(const struct perf_set *set)
{
    size_t used = 0;
    for (size_t role = 0; role < RING_ROLE_COUNT; role++)
        used += set->ring_owners[role].fds.count + set->events[role].fds.count;
    struct rlimit files;
    return getrlimit(RLIMIT_NOFILE, &files) || used + set->online.cpus.count + SPARE_DESCRIPTORS < files.rlim_cur;
}

struct error *perf_set_open_if_room(struct perf_set *set, enum ring_role role, struct perf_target target)
{
    if (!has_spare_descriptors(set))
        return error_system(EMFILE, "perf_event_open");
    struct descriptors *events = &set->events[role];
    size_t earlier = events->fds.count;
    struct error *error = perf_set_open(set, role, target);
    while (error && events->fds.count > earlier)
        close(events->fds.items[--events->fds.count]);
    return error;
}

void perf_set_enable(struct perf_set *set, enum ring_role role, bool enabled)
{
    set->enabled[role] = enabled;
    VECTOR_EACH(fd, &set->events[role].fds)
        ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_set_lost(const struct perf_set *set, enum ring_role role)
{
    uint64_t total = 0;
    VECTOR_EACH(fd, &set->events[role].fds)
        total += perf_event_lost(*fd);
    return total;
}
