#include "pmu/survey.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/descriptors.h"
#include "pmu/group.h"
#include "pmu/open.h"
#include "pmu/slots.h"
#include "pmu/vendor.h"

static struct error *try_counters(struct pmu_machine *machine, const struct pmu_group *group, size_t index,
                                  bool *is_user_only)
{
    CLEANUP(descriptors_deinit) struct descriptors opened = {0};
    TRY_ALLOC(VECTOR_RESERVE(&opened.fds, group->events.count));
    VECTOR_EACH(event, &group->events) {
        const struct pmu_counter *counter = &event->counters.items[index];
        struct pmu_place place = pmu_trial_place(&counter->pmu);
        place.leader_fd = opened.fds.count && !group->is_weak ? opened.fds.items[0] : -1;
        struct perf_event_attr attributes = counter->attributes;
        attributes.size = sizeof(attributes);
        attributes.disabled = place.leader_fd < 0; /* some PMUs leave a disabled member out when they check a group */
        int fd = pmu_open(machine, event, &attributes, place);
        if (fd < 0)
            return pmu_explain(machine, event, &attributes, place, errno);
        opened.fds.items[opened.fds.count++] = fd;
        *is_user_only |= attributes.exclude_kernel && !counter->attributes.exclude_kernel;
    }
    return NULL;
}

struct error *survey_try_group(struct pmu_machine *machine, const struct pmu_group *group, bool *is_user_only_ret)
{
    *is_user_only_ret = false;
    for (size_t i = 0; group->events.count && i < group->events.items[0].counters.count; i++)
        TRY(try_counters(machine, group, i, is_user_only_ret));
    return NULL;
}

static struct error *try_row(struct pmu_machine *machine, const struct pmu_group *group, struct survey_row *row)
{
    const struct pmu_event *event = &group->events.items[group->events.count - 1];
    memcpy(row->unit, event->unit, sizeof(row->unit));
    row->is_machine_wide = event->counters.items[0].pmu.is_machine_wide;
    return survey_try_group(machine, group, &row->is_user_only);
}

/* There may be thousands, so they are not first looked for in every PMU's folder, as parsing would. */
static struct error *try_vendor_name(struct pmu_machine *machine, struct survey_row *row)
{
    CLEANUP(group_deinit) struct pmu_group group = {0};
    TRY_ALLOC(VECTOR_PUSH(&group.events, (struct pmu_event){0}));
    struct pmu_event *event = group.events.items;
    TRY_ALLOC(event->name = strdup(row->entry.name));
    TRY(error_wrap(vendor_add_counters(machine, text_of(event->name), event), "%s", event->name));
    if (event->counters.count == 0)
        return error_new("%s: libpfm4 lists it, but cannot encode it", event->name);
    return try_row(machine, &group, row);
}

static struct error *try_name(struct pmu_machine *machine, const char *name, struct survey_row *row)
{
    CLEANUP(pmu_events_deinit) struct pmu_events events = {0};
    TRY(pmu_events_parse(&events, machine, text_of(name)));
    TRY(slots_gather(&events, machine));
    return try_row(machine, events.groups.items, row);
}

/* A generic event that only one kind of core has is listed under the name that works. */
static struct error *try_each_core(struct pmu_machine *machine, struct survey_row *row)
{
    VECTOR_EACH(pmu, &machine->pmus) {
        if (!pmu->is_core)
            break;
        CLEANUP(buffer_deinit) struct buffer name = {0};
        buffer_printf(&name, "%s/%s/", pmu->name, row->entry.name);
        TRY_ALLOC(!name.failed);
        CLEANUP(error_free_pointer) struct error *obstacle = try_name(machine, name.bytes, row);
        if (!obstacle) {
            error_free(TAKE(row->obstacle));
            free(row->entry.name);
            row->entry.name = TAKE(name.bytes);
            row->entry.alias = NULL;
            break;
        }
    }
    return NULL;
}

static struct error *judge(struct pmu_machine *machine, struct survey_row *row)
{
    enum catalog_kind kind = row->entry.kind;
    if (kind == CATALOG_VENDOR)
        row->obstacle = try_vendor_name(machine, row);
    else if (kind != CATALOG_TRACEPOINT)
        row->obstacle = try_name(machine, row->entry.name, row);
    bool is_of_cores = kind == CATALOG_HARDWARE || kind == CATALOG_CACHE;
    return row->obstacle && is_of_cores && pmu_machine_count_cores(machine) > 1 ? try_each_core(machine, row) : NULL;
}

static bool name_matches(const char *name, const char *pattern)
{
    return name && (strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0 : !!strcasestr(name, pattern));
}

/* CATALOG_KIND_COUNT if it names none. perf's short names work, but "cache" is as likely part of a name. */
static enum catalog_kind kind_named(const char *pattern)
{
    static const char *const short_names[CATALOG_KIND_COUNT] = {"hw", "hwcache", "sw"};
    enum catalog_kind kind = 0;
    while (kind < CATALOG_KIND_COUNT && strcmp(pattern, catalog_kind_name(kind)) != 0 &&
           !(short_names[kind] && strcmp(pattern, short_names[kind]) == 0))
        kind++;
    return kind;
}

static struct error *check_tracepoint_privileges(struct pmu_machine *machine)
{
    struct pmu_event event = {.name = (char *)"a tracepoint", .names_levels = true};
    struct pmu_counter counter = {.attributes = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
    int code = pmu_try(machine, &event, &counter);
    return code ? pmu_explain(machine, &event, &counter.attributes, pmu_trial_place(&counter.pmu), code) : NULL;
}

static struct error *add_kind(struct survey *survey, struct pmu_machine *machine, enum catalog_kind kind,
                              const char *pattern)
{
    CLEANUP(catalog_deinit) struct catalog catalog = {0};
    struct error *error = catalog_add(&catalog, machine, kind);
    if (kind != CATALOG_TRACEPOINT)
        TRY(error);
    else if ((survey->no_tracepoints = error ? error : check_tracepoint_privileges(machine)))
        return NULL;
    VECTOR_EACH(entry, &catalog.entries) {
        if (pattern && !name_matches(entry->name, pattern) && !name_matches(entry->alias, pattern))
            continue;
        TRY_ALLOC(VECTOR_PUSH(&survey->rows, (struct survey_row){*entry}));
        *entry = (struct catalog_entry){0};
        TRY(judge(machine, &survey->rows.items[survey->rows.count - 1]));
    }
    return NULL;
}

struct error *survey_take(struct survey *survey, struct pmu_machine *machine, const char *pattern)
{
    survey->no_hardware = pmu_check_hardware(machine);
    enum catalog_kind named = pattern ? kind_named(pattern) : CATALOG_KIND_COUNT;
    bool is_part_of_names = named == CATALOG_KIND_COUNT || (pattern && strcmp(pattern, "cache") == 0);
    for (enum catalog_kind kind = 0; kind < CATALOG_KIND_COUNT; kind++) {
        if (kind != named && !is_part_of_names)
            continue;
        TRY(add_kind(survey, machine, kind, kind == named ? NULL : pattern));
        if (kind == CATALOG_VENDOR)
            survey->no_vendor_names = vendor_obstacle(machine);
    }
    return NULL;
}

void survey_deinit(struct survey *survey)
{
    VECTOR_EACH(row, &survey->rows) {
        catalog_entry_deinit(&row->entry);
        error_free(row->obstacle);
    }
    vector_deinit(&survey->rows);
    error_free(survey->no_hardware);
    error_free(survey->no_tracepoints);
}
