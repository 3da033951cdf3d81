#include "analysis/count_plan.h"

#include <math.h>
#include <stdio.h>

#include "pmu/open.h"
#include "pmu/slots.h"

/* The two of a pair count at the same times, so their ratio is exact however the PMU is shared. */
static const char *const usual_pairs[][2] = {
    {"cycles", "instructions"},
    {"branches", "branch-misses"},
    {"cache-references", "cache-misses"},
};

void count_plan_deinit(struct count_plan *plan)
{
    pmu_events_deinit(&plan->events);
    VECTOR_EACH(planned, &plan->topdowns)
        topdown_recipe_deinit(&planned->recipe);
    vector_deinit(&plan->topdowns);
    warnings_deinit(&plan->notes);
}

static struct error *add_if_they_open(struct count_plan *plan, struct pmu_machine *machine, const char *list)
{
    CLEANUP(pmu_events_deinit) struct pmu_events events = {0};
    CLEANUP(counter_set_deinit) struct counter_set set = {0};
    TRY(pmu_events_parse(&events, machine, text_of(list)));
    TRY(counter_set_open(&set, machine, &events, &(struct counter_target){.has_thread = true}));
    return pmu_events_parse(&plan->events, machine, text_of(list));
}

static bool try_adding(struct count_plan *plan, struct pmu_machine *machine, const char *list)
{
    CLEANUP(error_free_pointer) struct error *error = add_if_they_open(plan, machine, list);
    return !error;
}

static void add_usual_hardware(struct count_plan *plan, struct pmu_machine *machine)
{
    CLEANUP(buffer_deinit) struct buffer lacking = {0};
    for (size_t i = 0; i < ARRAY_SIZE(usual_pairs); i++) {
        char group[64];
        snprintf(group, sizeof(group), "{%s,%s}", usual_pairs[i][0], usual_pairs[i][1]);
        if (try_adding(plan, machine, group))
            continue;
        for (size_t j = 0; j < 2; j++) {
            if (!try_adding(plan, machine, usual_pairs[i][j]))
                buffer_printf(&lacking, "%s%s", lacking.length ? ", " : "", usual_pairs[i][j]);
        }
    }
    if (lacking.length)
        warnings_add(&plan->notes, "this machine does not count %s", buffer_string(&lacking));
}

static struct error *add_topdown(struct count_plan *plan, struct pmu_machine *machine, const struct pmu *core,
                                 bool is_whole_machine)
{
    CLEANUP(topdown_recipe_deinit) struct topdown_recipe recipe = {0};
    size_t first_group = plan->events.groups.count;
    TRY(topdown_recipe_init(&recipe, machine, core, is_whole_machine));
    TRY(add_if_they_open(plan, machine, buffer_string(&recipe.events)));
    TRY_ALLOC(VECTOR_PUSH(&plan->topdowns, (struct planned_topdown){recipe, first_group}));
    recipe.events = (struct buffer){0};
    return NULL;
}

static struct error *add_topdowns(struct count_plan *plan, struct pmu_machine *machine,
                                  const struct count_request *request)
{
    size_t kinds = pmu_machine_count_cores(machine);
    for (size_t i = 0; i < kinds; i++) {
        const struct pmu *core = &machine->pmus.items[i];
        CLEANUP(error_free_pointer) struct error *error = add_topdown(plan, machine, core, request->is_whole_machine);
        error = error_wrap(error, "no top-down analysis%s%s", kinds > 1 ? " on " : "", kinds > 1 ? core->name : "");
        if (error && request->needs_topdown && !plan->topdowns.count && i + 1 == kinds)
            return TAKE(error);
        if (error)
            warnings_add(&plan->notes, "%s", error->message);
    }
    return kinds || !request->needs_topdown ? NULL : error_new("no top-down analysis: sysfs lists no PMU of a core");
}

struct error *count_plan_init(struct count_plan *plan, struct pmu_machine *machine, const struct count_request *request)
{
    bool is_usual = !request->event_list_count;
    TRY(pmu_machine_read(machine));
    for (size_t i = 0; i < request->event_list_count; i++)
        TRY(pmu_events_parse(&plan->events, machine, text_of(request->event_lists[i])));
    TRY(slots_gather(&plan->events, machine));
    if (is_usual) {
        TRY(pmu_events_parse(&plan->events, machine, text_of(request->is_whole_machine ? "cpu-clock" : "task-clock")));
        try_adding(plan, machine, "context-switches,cpu-migrations"); /* they take privileges */
        TRY(pmu_events_parse(&plan->events, machine, text_of("page-faults")));
    }
    plan->shown_groups = plan->events.groups.count;
    if (!is_usual && !request->needs_topdown)
        return NULL;

    CLEANUP(error_free_pointer) struct error *no_hardware = pmu_check_hardware(machine);
    if (no_hardware && request->needs_topdown)
        return error_wrap(TAKE(no_hardware), "no top-down analysis");
    if (no_hardware) {
        warnings_add(&plan->notes, "software events only: %s", no_hardware->message);
        return NULL;
    }
    if (is_usual)
        add_usual_hardware(plan, machine);
    plan->shown_groups = plan->events.groups.count;
    return request->omits_topdown ? NULL : add_topdowns(plan, machine, request);
}

static const struct count *first_row_of(const struct count_plan *plan, const struct counts *counts, size_t group)
{
    return counts_find(counts, plan->events.groups.items[group].events.items);
}

size_t count_plan_shown_rows(const struct count_plan *plan, const struct counts *counts)
{
    if (plan->shown_groups == plan->events.groups.count)
        return counts->rows.count;
    return (size_t)(first_row_of(plan, counts, plan->shown_groups) - counts->rows.items);
}

/* Each of the recipe's events names its PMU, and so has one row. */
struct topdown count_plan_topdown(const struct count_plan *plan, const struct planned_topdown *planned,
                                  const struct counts *counts)
{
    const struct count *rows = first_row_of(plan, counts, planned->first_group);
    double terms[TERM_COUNT];
    for (size_t i = 0; i < TERM_COUNT; i++)
        terms[i] = NAN;
    bool is_scaled = false;
    enum count_gap gap = GAP_NONE;
    for (size_t i = 0; i < planned->recipe.term_count; i++) {
        is_scaled |= rows[i].is_scaled;
        if (count_is_known(&rows[i]))
            terms[planned->recipe.terms[i]] = rows[i].value.mean;
        else
            gap = rows[i].gap;
    }
    struct topdown topdown = topdown_compute(&planned->recipe, terms);
    topdown.core = rows->core;
    topdown.is_scaled = is_scaled;
    if (topdown.gap && gap)
        topdown.gap = count_gap_describe(gap);
    else if (topdown.gap && rows->enabled_ns == 0)
        topdown.gap = "nothing ran there";
    return topdown;
}
