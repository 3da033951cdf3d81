#include "render/info.h"

#include "cli/output.h"
#include "cli/reading.h"

struct info_settings {
    bool json;
    const char *output;
    struct reading_settings reading;
};

static bool leaves_out_nothing(const struct selection *selection)
{
    return !selection->metric && !selection->user && !selection->no_idle && !selection->focus && !selection->ignore &&
           !selection->process && !selection->thread && !selection->label_count && !selection->by_time;
}

static struct error *info(struct info_settings *settings, size_t path_count, const char *const *paths)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(profile_destroy_pointer) struct profile *part = NULL;
    CLEANUP(summary_deinit) struct summary summary = {0};
    CLEANUP(name_gaps_deinit) struct name_gaps gaps = {0};
    const struct selection *selection = &settings->reading.selection;
    settings->reading.takes_all_metrics = true;
    TRY(reading_load(&settings->reading, path_count, paths, &profile));
    if (!leaves_out_nothing(selection))
        TRY(error_wrap(selection_copy(profile, selection, &part), "%s", reading_source(path_count, paths)));
    struct selection of_events = *selection;
    of_events.focus = of_events.ignore = NULL;
    of_events.label_count = 0;
    CLEANUP(trace_scope_deinit) struct trace_scope scope = {0};
    TRY(profile->trace ? trace_scope_init(&scope, profile, &of_events) : NULL);
    TRY(summary_init(&summary, part ? part : profile));
    TRY(name_gaps_of_summary(&gaps, &summary));

    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (settings->json)
        info_write_json(&page.text, &summary, &gaps, profile->trace ? &scope : NULL);
    else
        info_draw(&page, &summary, &gaps, profile->trace ? &scope : NULL);
    return output_deliver(&output, &page.text);
}

static int run_info(void *settings, size_t operand_count, char **operands)
{
    return output_status(info(settings, operand_count, (const char *const *)operands));
}

#define FIELD(name) offsetof(struct info_settings, name)

static const struct command_option options[] = {
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {0},
};

const struct command info_command = {
    .name = "info",
    .summary = "Say what a profile holds and how far to trust it",
    .usage = "[FILE...] [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell info\n"
                "dwell info build.dwell --process cc1plus\n"
                "dwell info --json | jq .truncations\n",
    .groups =
        (const struct option_group[]){{"Options", options}, {READING_TITLE, reading_options, FIELD(reading)}, {0}},
    .settings_bytes = sizeof(struct info_settings),
    .run = run_info,
};
