#include "pmu/slots.h"

#include "pmu/group.h"

/* The kernel's INTEL_TD_SLOTS, and the first and last of its INTEL_TD_METRIC_*. */
enum {
    CONFIG_SLOTS = 0x0400,
    CONFIG_FIRST_METRIC = 0x8000,
    CONFIG_LAST_METRIC = 0x8700,
};

/* The counter of a group of one on a core with slots, or NULL. */
static const struct pmu_counter *lone_counter(const struct pmu_machine *machine, const struct pmu_group *group)
{
    CLEANUP(buffer_deinit) struct buffer terms = {0};
    VECTOR_EACH(counter, &group->events.items[0].counters) {
        if (group->events.count == 1 && counter->pmu.is_core && counter->attributes.type == counter->pmu.type &&
            pmu_read_file(machine, counter->pmu.name, &terms, "events/slots"))
            return counter;
    }
    return NULL;
}

static bool is_metric(const struct pmu_counter *counter)
{
    uint64_t config = counter->attributes.config;
    return config >= CONFIG_FIRST_METRIC && config <= CONFIG_LAST_METRIC && !(config & 0xff);
}

static bool has_same_levels(const struct pmu_counter *a, const struct pmu_counter *b)
{
    return a->attributes.exclude_user == b->attributes.exclude_user &&
           a->attributes.exclude_kernel == b->attributes.exclude_kernel;
}

static const struct pmu_counter *first_metric(const struct pmu_events *events, const struct pmu_machine *machine)
{
    VECTOR_EACH(group, &events->groups) {
        const struct pmu_counter *counter = lone_counter(machine, group);
        if (counter && is_metric(counter))
            return counter;
    }
    return NULL;
}

static struct pmu_group take_group(struct pmu_events *events, size_t index)
{
    struct pmu_group *groups = events->groups.items, taken = groups[index];
    memmove(&groups[index], &groups[index + 1], (--events->groups.count - index) * sizeof(*groups));
    return taken;
}

/* Makes the last group `slots`, at the levels of `metric`. */
static struct error *add_leader(struct pmu_events *events, struct pmu_machine *machine,
                                const struct pmu_counter *metric)
{
    for (size_t i = 0; i < events->groups.count; i++) {
        const struct pmu_counter *counter = lone_counter(machine, &events->groups.items[i]);
        if (counter && counter->attributes.config == CONFIG_SLOTS && has_same_levels(counter, metric)) {
            struct pmu_group leader = take_group(events, i);
            events->groups.items[events->groups.count++] = leader;
            return NULL;
        }
    }
    bool is_user = metric->attributes.exclude_kernel, is_kernel = metric->attributes.exclude_user;
    return pmu_events_parse(events, machine, text_of(is_user ? "slots:u" : is_kernel ? "slots:k" : "slots"));
}

struct error *slots_gather(struct pmu_events *events, struct pmu_machine *machine)
{
    const struct pmu_counter *first = first_metric(events, machine);
    if (!first)
        return NULL;
    TRY(add_leader(events, machine, first));
    for (size_t at = 0; at + 1 < events->groups.count;) {
        const struct pmu_counter *counter = lone_counter(machine, &events->groups.items[at]);
        if (!counter || !is_metric(counter) || !has_same_levels(counter, first)) {
            at++;
            continue;
        }
        struct pmu_group *led = &events->groups.items[events->groups.count - 1];
        TRY_ALLOC(VECTOR_PUSH(&led->events, events->groups.items[at].events.items[0]));
        struct pmu_group emptied = take_group(events, at);
        vector_deinit(&emptied.events);
    }
    return group_align(machine, &events->groups.items[events->groups.count - 1]);
}
