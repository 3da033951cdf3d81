#include "pmu/group.h"

/* Other events are counted by the kernel itself, and may join any group. */
static bool needs_hardware(const struct pmu_event *event)
{
    const struct pmu *pmu = &event->counters.items[0].pmu;
    return pmu->is_core || pmu->is_machine_wide || event->counters.count > 1;
}

static struct pmu_counter *find_counter(const struct pmu_event *event, const struct pmu *pmu)
{
    VECTOR_EACH(counter, &event->counters) {
        if (strcmp(counter->pmu.name, pmu->name) == 0)
            return counter;
    }
    return NULL;
}

/* Leaves `event` with the PMUs that `model` has too, in the model's order. */
static void keep_shared(struct pmu_event *event, const struct pmu_event *model)
{
    size_t kept = 0;
    VECTOR_EACH(wanted, &model->counters) {
        struct pmu_counter *counter = find_counter(event, &wanted->pmu);
        if (counter) {
            struct pmu_counter displaced = event->counters.items[kept];
            event->counters.items[kept++] = *counter;
            *counter = displaced;
        }
    }
    event->counters.count = kept;
}

static struct error *repeat_beside(struct pmu_event *event, const struct pmu_event *model)
{
    if (!model->counters.items[0].pmu.is_core)
        return error_new("%s cannot be in a group with %s, which is not counted by a core", event->name, model->name);
    struct pmu_counter counter = event->counters.items[0];
    event->counters.count = 0;
    VECTOR_EACH(beside, &model->counters) {
        counter.pmu.has_cpus = beside->pmu.has_cpus;
        counter.pmu.cpus = beside->pmu.cpus;
        TRY_ALLOC(VECTOR_PUSH(&event->counters, counter));
    }
    return NULL;
}

struct error *group_align(const struct pmu_machine *machine, struct pmu_group *group)
{
    struct pmu_event *model = NULL;
    VECTOR_EACH(event, &group->events) {
        if (!needs_hardware(event))
            continue;
        if (!model) {
            model = event;
            continue;
        }
        keep_shared(model, event);
        if (model->counters.count == 0)
            return error_new("%s and %s are counted by different PMUs, so they cannot be in one group", model->name,
                             event->name);
    }
    if (!model)
        return NULL;
    VECTOR_EACH(event, &group->events) {
        if (event != model && needs_hardware(event))
            keep_shared(event, model);
        else if (event != model)
            TRY(repeat_beside(event, model));
        event->is_partial =
            model->counters.items[0].pmu.is_core && model->counters.count < pmu_machine_count_cores(machine);
    }
    return NULL;
}

void group_deinit(struct pmu_group *group)
{
    VECTOR_EACH(event, &group->events) {
        free(event->name);
        vector_deinit(&event->counters);
    }
    vector_deinit(&group->events);
}
