#include "collect/counter_set.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/perf_event.h"
#include "pmu/open.h"

enum {
    ATTACH_ATTEMPTS = 5,
    READ_ATTEMPTS = 20,
};

/* The start of what read() gives. The values follow. */
enum {
    WORD_COUNT,
    WORD_ENABLED,
    WORD_RUNNING,
    HEADER_WORDS
};

struct opener {
    struct counter_set *set;
    struct pmu_machine *machine;
    const struct counter_target *target;
    struct id_list threads; /* unless the set is per CPU */
    struct cpu_list online;
};

static void opener_deinit(struct opener *opener)
{
    id_list_deinit(&opener->threads);
    vector_deinit(&opener->online.cpus);
}

void counter_set_deinit(struct counter_set *set)
{
    /* From the last, since the members of a group would count on alone once their leader is closed. */
    while (set->fds.count)
        close(set->fds.items[--set->fds.count]);
    vector_deinit(&set->fds);
    vector_deinit(&set->groups);
    vector_deinit(&set->counters);
}

static const struct pmu *find_kind_of_core(const struct pmu_machine *machine, const struct pmu *pmu)
{
    if (!pmu->has_cpus || pmu->is_machine_wide || pmu_machine_count_cores(machine) < 2)
        return NULL;
    VECTOR_EACH(core, &machine->pmus) {
        if (core->is_core && memcmp(&core->cpus, &pmu->cpus, sizeof(pmu->cpus)) == 0)
            return core;
    }
    return NULL;
}

static struct perf_event_attr for_counting(const struct opener *opener, struct perf_event_attr attributes,
                                           struct pmu_place place)
{
    bool leads = place.leader_fd < 0, follows_thread = place.pid >= 0 && !place.is_cgroup;
    attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.sample_period = 0;
    attributes.freq = false;
    attributes.precise_ip = 0;
    attributes.inherit = follows_thread;
    attributes.disabled = leads;
    attributes.enable_on_exec = leads && follows_thread && opener->target->starts_at_exec;
    return attributes;
}

static struct error *keep_descriptor(struct counter_set *set, int fd)
{
    if (VECTOR_PUSH(&set->fds, fd))
        return NULL;
    close(fd);
    return error_no_memory();
}

/* One kind of core may lack an event that another has. Only the first place where it is opened decides that. */
static bool may_go_without(const struct counter_set *set, const struct counter *counter, int code)
{
    if (!counter->core || counter->attributes.read_format || (code != ENOENT && code != EINVAL && code != EOPNOTSUPP))
        return false;
    size_t unsupported = 1;
    VECTOR_EACH(other, &set->counters)
        unsupported += other->event == counter->event && other->is_unsupported;
    return unsupported < counter->event->counters.count;
}

static struct error *open_at(struct opener *opener, struct open_group group, struct pmu_place place)
{
    struct counter_set *set = opener->set;
    place.leader_fd = -1;
    for (size_t i = group.first; i < group.first + group.count; i++) {
        struct counter *counter = &set->counters.items[i];
        if (counter->is_unsupported)
            continue;
        struct perf_event_attr attributes = for_counting(opener, counter->attributes, place);
        int fd = pmu_open(opener->machine, counter->event, &attributes, place), code = errno;
        if (fd < 0 && code == ESRCH && opener->target->processes)
            return NULL; /* the thread has ended */
        if (fd < 0 && !may_go_without(set, counter, code))
            return pmu_explain(opener->machine, counter->event, &attributes, place, code);
        counter->is_unsupported = fd < 0;
        if (fd < 0)
            continue;
        TRY(keep_descriptor(set, fd));
        counter->attributes = attributes;
        if (place.leader_fd < 0) {
            place.leader_fd = group.fd = fd;
            group.starts_at_exec = attributes.enable_on_exec;
        }
    }
    TRY_ALLOC(place.leader_fd < 0 || VECTOR_PUSH(&set->groups, group));
    return NULL;
}

static long long package_of(int cpu)
{
    char path[96];
    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    return file_read_integer(path, 0);
}

static bool works_on(const struct pmu *pmu, int cpu)
{
    return !pmu->has_cpus || cpu_mask_has(&pmu->cpus, cpu);
}

static bool is_first_of_package(const struct opener *opener, const struct pmu *pmu, const int *cpu)
{
    long long package = package_of(*cpu);
    for (const int *earlier = opener->online.cpus.items; earlier < cpu; earlier++) {
        if (works_on(pmu, *earlier) && package_of(*earlier) == package)
            return false;
    }
    return true;
}

static struct error *open_everywhere(struct opener *opener, size_t first, size_t count)
{
    const struct counter *leader = &opener->set->counters.items[first];
    const struct pmu *pmu = &leader->source->pmu;
    struct open_group group = {.first = first, .count = count};
    if (!opener->set->is_per_cpu && !pmu->is_machine_wide) {
        VECTOR_EACH(thread, &opener->threads.ids)
            TRY(open_at(opener, group, (struct pmu_place){.pid = (pid_t)*thread, .cpu = -1}));
        return NULL;
    }
    const int *cgroup_fd = pmu->is_machine_wide ? NULL : opener->target->cgroup_fd;
    VECTOR_EACH(cpu, &opener->online.cpus) {
        struct pmu_place place = {.pid = cgroup_fd ? *cgroup_fd : -1, .cpu = *cpu, .is_cgroup = cgroup_fd};
        if (works_on(pmu, *cpu) && (!leader->event->per_package || is_first_of_package(opener, pmu, cpu)))
            TRY(open_at(opener, group, place));
    }
    return NULL;
}

/* The group's events on the PMU at `index`. */
static struct error *open_on_pmu(struct opener *opener, const struct pmu_group *group, size_t index)
{
    struct counter_set *set = opener->set;
    size_t first = set->counters.count, earlier_fds = set->fds.count, earlier_groups = set->groups.count;
    VECTOR_EACH(event, &group->events) {
        const struct pmu_counter *source = &event->counters.items[index];
        struct counter counter = {event, source, source->attributes, find_kind_of_core(opener->machine, &source->pmu)};
        TRY_ALLOC(VECTOR_PUSH(&set->counters, counter));
    }
    struct error *error = open_everywhere(opener, first, group->events.count);
    if (!error || !group->is_weak)
        return error;
    error_free(error);
    while (set->fds.count > earlier_fds)
        close(set->fds.items[--set->fds.count]);
    set->groups.count = earlier_groups;
    for (size_t i = first; i < set->counters.count; i++)
        TRY(open_everywhere(opener, i, 1));
    return NULL;
}

/*
 * A thread's counter stays enabled while the thread is on another kind of core, which looks just like multiplexing. So
 * an idle event on each CPU measures the time that was really spent on this kind.
 */
static struct error *open_clocks(struct opener *opener, const struct pmu *core)
{
    char name[] = "dummy";
    const struct pmu_event event = {.name = name};
    VECTOR_EACH(thread, &opener->threads.ids) {
        VECTOR_EACH(cpu, &opener->online.cpus) {
            if (!works_on(core, *cpu))
                continue;
            struct pmu_place place = {.pid = (pid_t)*thread, .cpu = *cpu, .leader_fd = -1};
            struct perf_event_attr attributes = for_counting(opener, perf_event_dummy(), place);
            int fd = pmu_open(opener->machine, &event, &attributes, place);
            if (fd < 0 && errno == ESRCH)
                break;
            if (fd < 0)
                return error_system(errno, "cannot measure the time on %s", core->name);
            TRY(keep_descriptor(opener->set, fd));
            TRY_ALLOC(
                VECTOR_PUSH(&opener->set->groups, (struct open_group){fd, attributes.enable_on_exec, .core = core}));
        }
    }
    return NULL;
}

static struct error *open_all(struct opener *opener, const struct pmu_events *events)
{
    VECTOR_EACH(group, &events->groups) {
        for (size_t index = 0; index < group->events.items[0].counters.count; index++)
            TRY(open_on_pmu(opener, group, index));
    }
    VECTOR_EACH(core, &opener->machine->pmus) {
        bool is_used = false;
        VECTOR_EACH(counter, &opener->set->counters)
            is_used |= counter->core == core;
        TRY(is_used ? open_clocks(opener, core) : NULL);
    }
    return NULL;
}

static struct error *list_threads(const struct id_list *processes, struct id_list *threads)
{
    VECTOR_EACH(pid, &processes->ids) {
        CLEANUP(error_free_pointer) struct error *error = proc_list_threads(*pid, threads);
        if (error && !proc_has_exited(*pid))
            return TAKE(error);
    }
    id_list_sort(threads);
    return NULL;
}

/* A thread that starts meanwhile may have inherited all the counters, some or none, so then it all begins again. */
static struct error *attach(struct opener *opener, const struct pmu_events *events)
{
    for (int attempt = 1;; attempt++) {
        TRY(list_threads(opener->target->processes, &opener->threads));
        TRY(open_all(opener, events));
        CLEANUP(id_list_deinit) struct id_list now = {0};
        TRY(list_threads(opener->target->processes, &now));
        bool has_new = false;
        VECTOR_EACH(thread, &now.ids)
            has_new |= !id_list_has(&opener->threads, *thread);
        opener->set->may_lack_threads = has_new;
        if (!has_new || attempt == ATTACH_ATTEMPTS)
            return opener->set->groups.count ? NULL : error_new("the target exited before it could be counted");
        counter_set_deinit(opener->set);
        opener->threads.ids.count = 0;
    }
}

struct error *counter_set_open(struct counter_set *set, struct pmu_machine *machine, const struct pmu_events *events,
                               const struct counter_target *target)
{
    CLEANUP(opener_deinit) struct opener opener = {set, machine, target};
    set->is_per_cpu = !target->has_thread && !target->processes;
    TRY(cpu_list_read_online(&opener.online));
    TRY_ALLOC(!target->has_thread || VECTOR_PUSH(&opener.threads.ids, (uint32_t)target->thread));
    return target->processes ? attach(&opener, events) : open_all(&opener, events);
}

void counter_set_start(const struct counter_set *set)
{
    VECTOR_EACH(group, &set->groups) {
        if (!group->starts_at_exec)
            ioctl(group->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void counter_set_stop(const struct counter_set *set)
{
    VECTOR_EACH(group, &set->groups)
        ioctl(group->fd, PERF_EVENT_IOC_DISABLE, 0);
}

/* A pinned event that lost its place reads as empty. Since Linux 6.6, ECHILD says that a child is taking its group
 * apart. */
static bool read_group(int fd, uint64_t *words, size_t value_count)
{
    size_t size = (HEADER_WORDS + value_count) * sizeof(*words);
    for (int attempt = 1;; attempt++) {
        ssize_t length = read(fd, words, size);
        if (length >= 0 || errno != ECHILD || attempt == READ_ATTEMPTS)
            return length == (ssize_t)size && words[WORD_COUNT] == value_count;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND_NS}, NULL);
    }
}

static void add_counts(struct counter_set *set, const struct open_group *group, uint64_t *words)
{
    struct counter *first = &set->counters.items[group->first], *end = first + group->count;
    size_t value_count = 0;
    for (const struct counter *counter = first; counter < end; counter++)
        value_count += !counter->is_unsupported;
    bool was_read = read_group(group->fd, words, value_count);
    const uint64_t *value = words + HEADER_WORDS;
    for (struct counter *counter = first; counter < end; counter++) {
        counter->reading.failed |= !was_read;
        if (counter->is_unsupported || !was_read)
            continue;
        counter->reading.value += *value++;
        counter->reading.running_ns += words[WORD_RUNNING];
        counter->reading.enabled_ns += counter->core && !set->is_per_cpu ? 0 : words[WORD_ENABLED];
    }
}

static void add_time_on_core(struct counter_set *set, const struct open_group *clock, uint64_t *words)
{
    bool was_read = read_group(clock->fd, words, 1);
    VECTOR_EACH(counter, &set->counters) {
        if (counter->core == clock->core) {
            counter->reading.failed |= !was_read;
            counter->reading.enabled_ns += was_read ? words[WORD_RUNNING] : 0;
        }
    }
}

struct error *counter_set_read(struct counter_set *set)
{
    AUTO_FREE uint64_t *words = calloc(HEADER_WORDS + set->counters.count, sizeof(*words));
    TRY_ALLOC(words);
    VECTOR_EACH(counter, &set->counters)
        counter->reading = (struct counter_reading){.failed = !counter->attributes.read_format}; /* never opened */
    VECTOR_EACH(group, &set->groups)
        (group->count ? add_counts : add_time_on_core)(set, group, words);
    return NULL;
}

void counter_set_mark(struct counter_set *set)
{
    VECTOR_EACH(counter, &set->counters)
        counter->mark = counter->reading;
}

bool counter_lost_kernel(const struct counter *counter)
{
    const struct perf_event_attr *taken = &counter->attributes;
    bool is_clock =
        taken->type == PERF_TYPE_SOFTWARE && taken->config <= PERF_COUNT_SW_TASK_CLOCK; /* runs regardless */
    return taken->exclude_kernel && !counter->source->attributes.exclude_kernel && !is_clock;
}
