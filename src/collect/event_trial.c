#include "collect/event_trial.h"

#include <errno.h>
#include <sched.h>

#include "pmu/open.h"

/* One group on one PMU. */
struct trial {
    struct pmu_machine *machine;
    struct pmu_place place;
    VECTOR(int) fds;
};

static void trial_deinit(struct trial *trial)
{
    VECTOR_EACH(fd, &trial->fds)
        close(*fd);
    vector_deinit(&trial->fds);
}

/* False, and errno, if it does not open. */
static bool join(struct trial *trial, const struct pmu_event *event, struct perf_event_attr *attributes)
{
    errno = ENOMEM;
    if (!VECTOR_RESERVE(&trial->fds, 1))
        return false;
    attributes->disabled = !trial->fds.count;
    trial->place.leader_fd = trial->fds.count ? trial->fds.items[0] : -1;
    int fd = pmu_open(trial->machine, event, attributes, trial->place);
    if (fd >= 0)
        trial->fds.items[trial->fds.count++] = fd;
    return fd >= 0;
}

static struct error *try_counter(struct trial *trial, const struct pmu_event *event, struct listed_counter *listed)
{
    struct perf_event_attr *attributes = &listed->counter.attributes;
    if (attributes->precise_ip && pmu_machine_cpu(trial->machine).vendor == CPU_ARM)
        attributes->precise_ip = 0; /* its driver takes any precision, and gives none */
    if (listed->companion.size && !join(trial, event, &listed->companion))
        return pmu_explain(trial->machine, event, &listed->companion, trial->place, errno);
    return join(trial, event, attributes) ? NULL : pmu_explain(trial->machine, event, attributes, trial->place, errno);
}

static int first_cpu(const struct listed_counter *listed)
{
    int cpu = listed->counter.pmu.has_cpus ? cpu_mask_next(&listed->counter.pmu.cpus, -1) : sched_getcpu();
    return MAX(cpu, 0);
}

static struct error *try_together(struct pmu_machine *machine, struct listed_event *first, size_t count)
{
    for (size_t part = 0; part < first->counters.count; part++) {
        const struct listed_counter *leader = &first->counters.items[part];
        struct pmu_place place = {.pid = leader->counter.pmu.is_machine_wide ? -1 : 0, .cpu = first_cpu(leader)};
        CLEANUP(trial_deinit) struct trial trial = {machine, place};
        for (struct listed_event *event = first; event < first + count; event++)
            TRY(try_counter(&trial, &event->parsed, &event->counters.items[part]));
    }
    return NULL;
}

static struct error *try_group(struct pmu_machine *machine, struct listed_event *first, size_t count,
                               struct warnings *notes)
{
    struct error *error = try_together(machine, first, count);
    if (!error || !first->is_weak || count == 1)
        return error;
    error_free(error);
    for (uint32_t i = 0; i < count; i++) {
        first[i].leader = first->leader + i;
        TRY(try_together(machine, &first[i], 1));
    }
    warnings_add(notes, "the group of %s does not fit the counters, so its events take turns", first->parsed.name);
    return NULL;
}

static void note_shortfall(const struct listed_event *event, const struct perf_event_attr *wanted,
                           struct warnings *notes)
{
    const char *name = event->parsed.name;
    const struct perf_event_attr *granted = listed_event_attributes(event);
    unsigned precision = listed_event_precision(event);
    if (precision < wanted->precise_ip && precision < 2)
        warnings_add(notes, "%s has precision %u here, so a sample lies %s after the instruction that caused it", name,
                     precision, precision ? "just" : "some way");
    if (granted->exclude_kernel && pmu_needs_kernel(granted))
        warnings_add(notes, "%s happens only in the kernel, which is left out, so none can be seen", name);
    else if (granted->exclude_kernel && !wanted->exclude_kernel)
        warnings_add(notes, "%s leaves out the kernel, as sampling there takes privileges", name);
    if (event->parsed.is_partial)
        warnings_add(notes, "%s is not counted on every kind of core", name);
    if (event->parsed.samples_group)
        warnings_add(notes, "%s: S is left out, as each event of a group takes its own samples", name);
}

struct error *event_list_try(struct event_list *list, struct pmu_machine *machine)
{
    struct warnings *notes = &list->notes;
    struct listed_event *events = list->events.items;
    AUTO_FREE struct perf_event_attr *wanted = calloc(list->events.count + 1, sizeof(*wanted));
    TRY_ALLOC(wanted);
    for (size_t i = 0; i < list->events.count; i++)
        wanted[i] = *listed_event_attributes(&events[i]);
    for (size_t first = 0, end; first < list->events.count; first = end) {
        for (end = first + 1; end < list->events.count && events[end].leader == first;)
            end++;
        TRY(listed_event_is_tracepoint(&events[first]) ? NULL : try_group(machine, &events[first], end - first, notes));
    }
    for (size_t i = 0; i < list->events.count; i++)
        note_shortfall(&events[i], &wanted[i], notes);
    return NULL;
}
