#include <errno.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>

#include "base/file.h"
#include "pmu/advice.h"
#include "pmu/generic.h"
#include "pmu/open.h"

struct failure {
    const struct pmu_machine *machine;
    const struct pmu_event *event;
    struct pmu_counter counter; /* with the attributes that were refused */
    struct pmu_place place;
    int code;
};

static const struct pmu *pmu_of(const struct pmu_event *event, const struct perf_event_attr *attributes)
{
    static const struct pmu unknown = {.name = "its PMU"};
    bool is_generic = attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE;
    uint64_t type = is_generic ? attributes->config >> PERF_PMU_TYPE_SHIFT : attributes->type;
    VECTOR_EACH(counter, &event->counters) {
        if (counter->pmu.type == type)
            return &counter->pmu;
    }
    return event->counters.count ? &event->counters.items[0].pmu : &unknown;
}

static bool opens_alone(const struct failure *failure, struct perf_event_attr attributes)
{
    struct pmu_counter counter = {attributes, failure->counter.pmu};
    return pmu_try(failure->machine, failure->event, &counter) == 0;
}

static void describe_denial(const struct failure *failure, struct buffer *cause)
{
    const char *path = failure->machine->paranoid_path;
    long long level = file_read_integer(path ? path : "/proc/sys/kernel/perf_event_paranoid", LLONG_MIN);
    const struct perf_event_attr *attributes = &failure->counter.attributes;
    struct pmu_counter plain = {.attributes = {.type = PERF_TYPE_SOFTWARE, .exclude_kernel = true}};
    bool is_shut = pmu_try(failure->machine, &(struct pmu_event){0}, &plain) != 0;
    const char *what = NULL;
    int allowing = 2;
    if (is_shut && level > 2) {
        what = "counting anything";
    } else if (is_shut) {
        buffer_printf(cause, "this system refuses perf_event_open, as a container's seccomp filter does");
        return;
    } else if (level > 0 && (failure->place.pid == -1 || failure->place.is_cgroup)) {
        what = "counting for a whole CPU";
        allowing = 0;
    } else if (failure->place.pid > 0 && !failure->place.is_cgroup && opens_alone(failure, *attributes)) {
        buffer_printf(cause, "dwell may not watch thread %d; run it as that thread's user, or with sudo",
                      failure->place.pid);
        return;
    } else if (level > 1 && !attributes->exclude_kernel) {
        what = pmu_needs_kernel(attributes) ? "it happens in the kernel, and counting there" : "counting in the kernel";
        allowing = 1;
    }
    if (what)
        buffer_printf(cause,
                      "%s needs privileges while kernel.perf_event_paranoid is %lld; run dwell with sudo, or "
                      "allow it with `sudo sysctl kernel.perf_event_paranoid=%d`",
                      what, level, allowing);
    else
        buffer_printf(cause, "the kernel or a security policy denies it to this user; it needs root or CAP_PERFMON");
}

static void describe_breakpoint(const struct failure *failure, struct buffer *cause)
{
    const struct perf_event_attr *attributes = &failure->counter.attributes;
    if (failure->code == ENOSPC)
        buffer_printf(cause, "the CPU's debug registers are all in use; most have four");
    else if (attributes->bp_type == HW_BREAKPOINT_R && pmu_machine_cpu(failure->machine).vendor != CPU_ARM)
        buffer_printf(cause, "this CPU cannot watch reads alone; use rw");
    else
        buffer_printf(cause, "the CPU cannot watch that; data takes 1, 2, 4 or 8 bytes at a multiple of that length, "
                             "and x goes with neither r nor w");
}

static struct perf_event_attr without_exclusions(struct perf_event_attr attributes)
{
    attributes.exclude_user = attributes.exclude_kernel = attributes.exclude_hv = attributes.exclude_idle = false;
    attributes.exclude_host = attributes.exclude_guest = false;
    return attributes;
}

/* The event as a bare count, without what the caller added. */
static struct perf_event_attr bare(const struct perf_event_attr *attributes)
{
    return (struct perf_event_attr){.type = attributes->type,
                                    .config = attributes->config,
                                    .config1 = attributes->config1,
                                    .config2 = attributes->config2,
                                    .exclude_kernel = attributes->exclude_kernel};
}

/* The kernel's EINVAL says nothing, so this takes away one thing at a time. False if that does not help. */
static bool describe_by_trial(const struct failure *failure, struct buffer *cause)
{
    const struct perf_event_attr *attributes = &failure->counter.attributes;
    const struct pmu *pmu = &failure->counter.pmu;
    struct perf_event_attr without_branches = *attributes, without_frequency = *attributes;
    without_branches.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
    without_branches.branch_sample_type = 0;
    without_frequency.sample_freq = 1;

    if (pmu->is_machine_wide && failure->place.pid != -1)
        buffer_printf(cause, "%s counts for the whole machine and cannot follow a program; use -a", pmu->name);
    else if (failure->place.leader_fd >= 0 && opens_alone(failure, *attributes))
        buffer_printf(cause, "it opens alone but not in its group, which may need more counters than the CPU has; "
                             "split the group");
    else if (attributes->branch_sample_type && opens_alone(failure, without_branches))
        buffer_printf(cause, "this machine keeps no such record of branches for it");
    else if (attributes->freq && !opens_alone(failure, *attributes) && opens_alone(failure, without_frequency))
        buffer_printf(cause, "%llu samples a second are more than kernel.perf_event_max_sample_rate allows",
                      (unsigned long long)attributes->sample_freq);
    else if (!opens_alone(failure, *attributes) && opens_alone(failure, without_exclusions(*attributes)))
        buffer_printf(cause, "%s cannot count by privilege level, guest or idleness; leave those modifiers out",
                      pmu->name);
    else if (attributes->sample_period && opens_alone(failure, bare(attributes)))
        buffer_printf(cause, "it can be counted, as by `dwell stat`, but not sampled in this way");
    else
        return false;
    return true;
}

static void describe_absence(const struct failure *failure, struct buffer *cause)
{
    const struct pmu_machine *machine = failure->machine;
    const struct pmu *pmu = &failure->counter.pmu;
    uint32_t type = failure->counter.attributes.type;
    struct cpu_identity cpu = pmu_machine_cpu(machine);
    size_t cores = pmu_machine_count_cores(machine);
    if (!pmu->is_core)
        buffer_printf(cause, "the kernel's %s PMU does not take it (%s)", pmu->name, strerror(failure->code));
    else if (cores == 0)
        buffer_printf(cause, "%s", advice_on_missing_counters(machine));
    else if (cores > 1 && cpu.vendor == CPU_ARM && (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE))
        buffer_printf(cause,
                      "%s lacks it, or the kernel is older than 6.6 and needs Arm's own names, such as "
                      "cpu_cycles and inst_retired",
                      pmu->name);
    else if (cores > 1)
        buffer_printf(cause, "the cores of %s do not have this event", pmu->name);
    else
        buffer_printf(cause, "this CPU%s%s%s does not have this event%s", *cpu.name ? " (" : "", cpu.name,
                      *cpu.name ? ")" : "", cpu.is_virtual ? ", or the virtual machine's host withholds it" : "");
}

static bool offer_other_core(const struct failure *failure, struct buffer *cause)
{
    VECTOR_EACH(other, &failure->event->counters) {
        struct pmu_counter counter = *other;
        if (counter.pmu.type != failure->counter.pmu.type && pmu_try(failure->machine, failure->event, &counter) == 0) {
            buffer_printf(cause, "; it works on those of %s, as %s/EVENT/", counter.pmu.name, counter.pmu.name);
            return true;
        }
    }
    return false;
}

/* Returns whether another event would help. */
static bool describe(const struct failure *failure, struct buffer *cause)
{
    const struct pmu *pmu = &failure->counter.pmu;
    int code = failure->code;
    bool is_denial = code == EACCES || code == EPERM;
    bool is_refusal = code == EINVAL || code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == ENXIO;
    if (pmu->is_core && failure->machine->pmus.count && pmu_machine_count_cores(failure->machine) == 0 &&
        (is_denial || is_refusal)) {
        describe_absence(failure, cause); /* which privileges would not mend */
        return true;
    }
    if (is_denial) {
        describe_denial(failure, cause);
    } else if (failure->counter.attributes.type == PERF_TYPE_BREAKPOINT && (is_refusal || code == ENOSPC)) {
        describe_breakpoint(failure, cause);
    } else if (code == EINVAL && pmu->is_core && strstr(failure->event->name, "topdown-") &&
               failure->place.leader_fd < 0) {
        buffer_printf(cause, "it is counted only in a group that slots leads, as in {slots,%s}", failure->event->name);
    } else if (is_refusal) {
        if (describe_by_trial(failure, cause))
            return false;
        describe_absence(failure, cause);
        return pmu->is_core && !offer_other_core(failure, cause);
    } else if (code == ENODATA) {
        buffer_printf(cause, "this CPU samples it only in a group that mem-loads-aux leads");
    } else if (code == EMFILE) {
        buffer_printf(cause, "too many files are open; name fewer events, or raise `ulimit -n`");
    } else if (code == EBUSY) {
        buffer_printf(cause, "another program has the PMU to itself");
    } else if (code == ENOSYS) {
        buffer_printf(cause, "this kernel or sandbox has no perf_event_open");
    } else {
        buffer_printf(cause, "%s", code == ESRCH ? "the thread has ended" : strerror(code));
    }
    return false;
}

static struct error *error_with_code(int code, const struct buffer *message)
{
    if (message->failed)
        return error_no_memory();
    struct error *error = error_new("%s", buffer_string(message));
    if (error != error_no_memory())
        error->code = code;
    return error;
}

struct error *pmu_explain(struct pmu_machine *machine, const struct pmu_event *event,
                          const struct perf_event_attr *attributes, struct pmu_place place, int code)
{
    TRY(pmu_machine_read(machine));
    struct failure failure = {machine, event, {*attributes, *pmu_of(event, attributes)}, place, code};
    CLEANUP(buffer_deinit) struct buffer message = {0};
    buffer_printf(&message, "%s: ", event->name);
    if (describe(&failure, &message))
        advice_offer_nearest(machine, event->name, attributes->sample_period != 0, &message);
    return error_with_code(code, &message);
}

struct error *pmu_check_hardware(struct pmu_machine *machine)
{
    TRY(pmu_machine_read(machine));
    struct pmu_event event = {.name = (char *)"cycles"};
    struct failure failure = {machine, &event, .place = {.cpu = -1, .leader_fd = -1}};
    static const uint64_t configs[] = {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES};
    for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
        struct error *error =
            generic_add_counters(machine, (struct generic_code){PERF_TYPE_HARDWARE, configs[i]}, &event);
        if (!error) {
            failure.counter = event.counters.items[0];
            failure.code = pmu_try(machine, &event, &failure.counter);
        }
        vector_deinit(&event.counters);
        if (error || failure.code == 0)
            return error;
    }
    CLEANUP(buffer_deinit) struct buffer message = {0};
    describe(&failure, &message);
    return error_with_code(failure.code, &message);
}
