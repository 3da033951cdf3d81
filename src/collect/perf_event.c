#include "collect/perf_event.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file.h"
#include "collect/perf_registers.h"

enum {
    CPU_LIMIT = 1 << 16
};

static int open_event(const struct perf_event_attr *attributes, struct perf_target target, int cpu, int leader_fd)
{
    struct perf_event_attr copy = *attributes; /* the kernel writes to one that it refuses */
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    return (int)syscall(SYS_perf_event_open, &copy, target.pid, cpu, leader_fd, flags);
}

int perf_event_open(const struct perf_event_attr *attributes, struct perf_target target, int cpu)
{
    return open_event(attributes, target, cpu, -1);
}

int perf_event_open_fitting(struct perf_event_attr *attributes, struct perf_target target, int cpu, int leader_fd)
{
    int fd = open_event(attributes, target, cpu, leader_fd);
    if (fd >= 0 || errno != EINVAL || !(attributes->read_format & PERF_FORMAT_LOST))
        return fd;
    attributes->read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    return open_event(attributes, target, cpu, leader_fd);
}

uint64_t perf_event_lost(int fd)
{
    struct {
        uint64_t value, lost;
    } counts;
    return read(fd, &counts, sizeof(counts)) == sizeof(counts) ? counts.lost : 0;
}

struct perf_event_attr perf_event_dummy(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .disabled = true,
        .exclude_kernel = true,
    };
}

struct perf_event_attr perf_event_side_band(void)
{
    struct perf_event_attr attributes = perf_event_dummy();
    attributes.mmap = attributes.mmap2 = true;
    attributes.comm = attributes.comm_exec = true;
    attributes.task = true;
    attributes.read_format = PERF_FORMAT_LOST;
    return attributes;
}

struct perf_event_attr perf_event_switches(void)
{
    struct perf_event_attr attributes = perf_event_dummy();
    attributes.context_switch = true;
    return attributes;
}

struct perf_event_attr perf_event_clock(uint64_t period_ns)
{
    struct perf_event_attr attributes = perf_event_dummy();
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = period_ns;
    attributes.exclude_kernel = false;
    attributes.exclude_idle = true;
    return attributes;
}

struct perf_event_attr perf_event_sampler(uint64_t period_ns, uint32_t stack_bytes, bool user_only)
{
    struct perf_event_attr attributes = perf_event_clock(period_ns);
    attributes.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = perf_registers_mask();
    attributes.sample_stack_user = stack_bytes;
    attributes.read_format = PERF_FORMAT_LOST;
    attributes.exclude_callchain_user = true;
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = user_only;
    return attributes;
}

struct error *cpu_list_parse(const char *text, struct cpu_list *list)
{
    for (const char *at = text;; at++) {
        char *end;
        long first = strtol(at, &end, 10), last = first;
        if (end != at && *end == '-')
            last = strtol(end + 1, &end, 10);
        if (end == at || first < 0 || last < first || last >= CPU_LIMIT)
            return error_new("'%s' is not a list of CPUs", text);
        for (long cpu = first; cpu <= last; cpu++)
            TRY_ALLOC(VECTOR_PUSH(&list->cpus, (int)cpu));
        at = end;
        if (*at != ',')
            return NULL;
    }
}

static int compare_cpus(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

struct error *cpu_list_read_online(struct cpu_list *list)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(error_free_pointer) struct error *error = file_read("/sys/devices/system/cpu/online", MIB, &text);
    if (error) /* a sandbox may lack /sys */
        buffer_printf(&text, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    TRY(cpu_list_parse(buffer_string(&text), list));

    /* A container may be shown its CPUs under other numbers. Its affinity has the true ones. */
    cpu_set_t unlisted;
    if (sched_getaffinity(0, sizeof(unlisted), &unlisted))
        return NULL;
    VECTOR_EACH(cpu, &list->cpus)
        CPU_CLR((size_t)*cpu, &unlisted);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        TRY_ALLOC(!CPU_ISSET((size_t)cpu, &unlisted) || VECTOR_PUSH(&list->cpus, cpu));
    VECTOR_SORT(&list->cpus, compare_cpus);
    return NULL;
}
