#include "cli/choices.h"
#include "cli/command.h"
#include "cli/output.h"
#include "collect/tracepoints.h"
#include "pmu/slots.h"
#include "render/events.h"

struct list_settings {
    bool json, all;
    struct string_list events;
    const char *output;
};

struct verdicts {
    VECTOR(struct group_verdict) groups;
};

static void verdicts_deinit(struct verdicts *verdicts)
{
    VECTOR_EACH(verdict, &verdicts->groups)
        error_free(verdict->obstacle);
    vector_deinit(&verdicts->groups);
}

static struct error *show_encodings(const struct list_settings *settings, struct pmu_machine *machine,
                                    struct page *page, bool *has_finding)
{
    CLEANUP(pmu_events_deinit) struct pmu_events events = {0};
    VECTOR_EACH(list, &settings->events.strings)
        TRY(pmu_events_parse(&events, machine, text_of(*list)));
    TRY(slots_gather(&events, machine));
    CLEANUP(verdicts_deinit) struct verdicts verdicts = {0};
    TRY_ALLOC(VECTOR_RESERVE(&verdicts.groups, events.groups.count));
    VECTOR_EACH(group, &events.groups) {
        struct group_verdict *verdict = &verdicts.groups.items[verdicts.groups.count++];
        verdict->obstacle = survey_try_group(machine, group, &verdict->is_user_only);
        *has_finding |= verdict->obstacle != NULL;
    }
    if (settings->json)
        events_write_encodings_json(&page->text, &events, verdicts.groups.items);
    else
        events_draw_encodings(page, &events, verdicts.groups.items);
    return NULL;
}

static struct error *show_survey(const struct list_settings *settings, struct pmu_machine *machine, struct page *page,
                                 const char *pattern)
{
    CLEANUP(survey_deinit) struct survey survey = {0};
    TRY(survey_take(&survey, machine, pattern));
    struct events_view view = {pattern, settings->all};
    if (settings->json)
        events_write_survey_json(&page->text, &survey, view);
    else
        events_draw_survey(page, &survey, view);
    return NULL;
}

static struct error *list(const struct list_settings *settings, const char *pattern, bool *has_finding)
{
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    CLEANUP(pmu_machine_deinit) struct pmu_machine machine = {.find_tracepoints = tracepoints_find};
    TRY(settings->events.strings.count ? show_encodings(settings, &machine, &page, has_finding)
                                       : show_survey(settings, &machine, &page, pattern));
    return output_deliver(&output, &page.text);
}

static int run_list(void *untyped, size_t operand_count, char **operands)
{
    const struct list_settings *settings = untyped;
    if (operand_count > 1)
        return command_fail(error_new("list takes one pattern, and '%s' is a second; quote a glob", operands[1]));
    if (operand_count && settings->events.strings.count)
        return command_fail(error_new("list takes a pattern or -e, not both"));
    bool has_finding = false;
    int status = output_status(list(settings, operands[0], &has_finding));
    return status == STATUS_DONE && has_finding ? STATUS_FINDING : status;
}

#define KIND_NAMES "hardware|cache|software|pmu|vendor|tracepoint"
#define FIELD(name) offsetof(struct list_settings, name)

static const struct command_option options[] = {
    {"all", 0, OPTION_FLAG, FIELD(all), NULL, "add the events that cannot be counted, and why"},
    {"event", 'e', OPTION_STRINGS, FIELD(events), "EVENTS", "show what these mean to the kernel, and whether they open",
     COMMON_COUNTERS},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "Name the events that this machine can count",
    .usage = "[PATTERN|" KIND_NAMES "] [OPTIONS]",
    .operand = KIND_NAMES,
    .examples = "dwell list\n"
                "dwell list miss --all\n"
                "dwell list 'sched:*'\n"
                "dwell list -e '{cycles,instructions}:u'\n",
    .groups = (const struct option_group[]){{"Options", options}, {0}},
    .settings_bytes = sizeof(struct list_settings),
    .run = run_list,
};
