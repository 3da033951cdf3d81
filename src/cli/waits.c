#include "render/waits.h"

#include "cli/options.h"
#include "cli/output.h"
#include "cli/reading.h"

struct waits_settings {
    const char *lock, *limit, *output;
    bool json;
    struct reading_settings reading;
};

static struct error *explain_waits(struct waits_settings *settings, size_t path_count, const char *const *paths)
{
    struct waits_options options = {.source = reading_source(path_count, paths), .locks = settings->lock};
    if (settings->limit) {
        uint64_t limit;
        TRY(error_wrap(parse_number(settings->limit, &limit), "--limit"));
        options.limit = limit ? limit : SIZE_MAX;
    }
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(wait_analysis_deinit) struct wait_analysis analysis = {0};
    settings->reading.takes_all_metrics = true;
    TRY(reading_load(&settings->reading, path_count, paths, &profile));
    TRY(reading_need_samples(profile, options.source));
    TRY(error_wrap(wait_analysis_init(&analysis, profile, &settings->reading.selection, settings->lock), "%s",
                   options.source));

    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (settings->json)
        TRY(waits_write_json(&page.text, &analysis, &options));
    else
        waits_draw(&page, &analysis, &options);
    return output_deliver(&output, &page.text);
}

static int run_waits(void *settings, size_t operand_count, char **operands)
{
    return output_status(explain_waits(settings, operand_count, (const char *const *)operands));
}

#define FIELD(name) offsetof(struct waits_settings, name)

static const struct command_option options[] = {
    {"lock", 0, OPTION_PATTERN, FIELD(lock), "RE", "only the locks with a matching name, at length"},
    {"limit", 'n', OPTION_STRING, FIELD(limit), "N", "up to N rows of each list, with whole stacks; 0 for all"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {0},
};

const struct command waits_command = {
    .name = "waits",
    .summary = "Show deadlocks, contended locks, and what held threads up",
    .usage = "[FILE...] [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell waits\n"
                "dwell record -p 1234 -d 1s; dwell waits\n"
                "dwell waits --lock table_lock\n"
                "dwell waits --focus handle_request --time 2s..5s\n",
    .groups =
        (const struct option_group[]){{"Options", options}, {READING_TITLE, reading_options, FIELD(reading)}, {0}},
    .settings_bytes = sizeof(struct waits_settings),
    .run = run_waits,
};
