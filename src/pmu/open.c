#include "pmu/open.h"

#include <errno.h>
#include <sys/syscall.h>

static int open_once(const struct pmu_machine *machine, const struct perf_event_attr *attributes,
                     struct pmu_place place)
{
    if (machine->open)
        return machine->open(attributes, place);
    struct perf_event_attr copy = *attributes; /* the kernel writes to one that it refuses */
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    return (int)syscall(SYS_perf_event_open, &copy, place.pid, place.cpu, place.leader_fd, flags);
}

bool pmu_needs_kernel(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_TRACEPOINT ||
           (attributes->type == PERF_TYPE_SOFTWARE && (attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                       attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                       attributes->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

static bool is_refusal(int code)
{
    return code == EINVAL || code == EOPNOTSUPP;
}

static bool is_denial(int code)
{
    return code == EACCES || code == EPERM;
}

/* msr, uncore PMUs and AMD's IBS refuse to exclude anything. Apple's cores insist on excluding guests. */
static int open_either_way(const struct pmu_machine *machine, const struct pmu_event *event,
                           struct perf_event_attr *attributes, struct pmu_place place)
{
    int fd = open_once(machine, attributes, place), code = errno;
    if (fd >= 0 || !is_refusal(code) || event->names_guests)
        return fd;
    attributes->exclude_guest ^= 1;
    fd = open_once(machine, attributes, place);
    if (fd < 0) {
        attributes->exclude_guest ^= 1;
        errno = is_refusal(errno) ? code : errno;
    }
    return fd;
}

/* Arm's driver takes any precision, and gives none. The PMUs of x86's cores are all called cpu or cpu_KIND. */
static bool ignores_precision(const struct pmu_event *event)
{
    const struct pmu *pmu = event->counters.count ? &event->counters.items[0].pmu : NULL;
    return pmu && pmu->is_core && !string_starts_with(pmu->name, "cpu");
}

static int open_stepping_down(const struct pmu_machine *machine, const struct pmu_event *event,
                              struct perf_event_attr *attributes, struct pmu_place place)
{
    struct perf_event_attr tried = *attributes;
    if (ignores_precision(event))
        tried.precise_ip = 0;
    for (;; tried.precise_ip--) {
        int fd = open_either_way(machine, event, &tried, place);
        if (fd >= 0)
            *attributes = tried;
        /* AMD hands a precise event to IBS, which may be absent. */
        if (fd >= 0 || tried.precise_ip == 0 || !(is_refusal(errno) || errno == ENOENT))
            return fd;
    }
}

int pmu_open(const struct pmu_machine *machine, const struct pmu_event *event, struct perf_event_attr *attributes,
             struct pmu_place place)
{
    int fd = open_stepping_down(machine, event, attributes, place), code = errno;
    if (fd >= 0 || !is_denial(code) || event->names_levels || attributes->exclude_kernel ||
        pmu_needs_kernel(attributes))
        return fd;
    struct perf_event_attr user = *attributes;
    user.exclude_kernel = user.exclude_hv = true;
    fd = open_stepping_down(machine, event, &user, place);
    if (fd >= 0)
        *attributes = user;
    else if (is_refusal(errno) && attributes->type >= PERF_TYPE_MAX &&
             !(event->counters.count && event->counters.items[0].pmu.is_core))
        errno = code; /* it cannot leave the kernel out, so privileges are what it lacks */
    return fd;
}

struct pmu_place pmu_trial_place(const struct pmu *pmu)
{
    if (pmu->is_machine_wide)
        return (struct pmu_place){.pid = -1, .cpu = cpu_mask_next(&pmu->cpus, -1), .leader_fd = -1};
    return (struct pmu_place){.pid = 0, .cpu = -1, .leader_fd = -1};
}

int pmu_try(const struct pmu_machine *machine, const struct pmu_event *event, struct pmu_counter *counter)
{
    struct perf_event_attr attributes = counter->attributes;
    attributes.size = sizeof(attributes);
    attributes.disabled = true;
    AUTO_CLOSE int fd = pmu_open(machine, event, &attributes, pmu_trial_place(&counter->pmu));
    if (fd < 0)
        return errno;
    attributes.disabled = counter->attributes.disabled;
    counter->attributes = attributes;
    return 0;
}
