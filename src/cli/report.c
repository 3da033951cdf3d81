#include "render/report.h"

#include "analysis/trace/derived_waits.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "cli/report_data.h"
#include "cli/report_trace.h"

#define LIST_NAME(name, table) ", " name
#define SKIP_NAME(name, table)
#define TABLE_NAMES                                                             \
    "functions, tree, lines, source-files, " TYPES_TABLE ", " ACCESS_TABLE ", " \
    "binaries, processes, threads, labels, ratios, branches, syscalls, files, " \
    "migrations, "                                                              \
    "wakeups, leaks, short-lived" TRACE_TABLES(LIST_NAME, SKIP_NAME)

struct report_settings {
    const char *table, *by, *sort, *limit, *callers, *callees, *event, *output;
    bool json;
    struct reading_settings reading;
};

static struct error *choose_table(const struct report_settings *settings, enum report_table *ret)
{
    static const char *const names[] = {
        [REPORT_FUNCTIONS] = "functions",
        [REPORT_TREE] = "tree",
        [REPORT_BINARIES] = "binaries",
        [REPORT_PROCESSES] = "processes",
        [REPORT_THREADS] = "threads",
        [REPORT_LINES] = "lines",
        [REPORT_SOURCE_FILES] = "source-files",
        [REPORT_SYSCALLS] = "syscalls",
        [REPORT_FILES] = "files",
        [REPORT_MIGRATIONS] = "migrations",
        [REPORT_WAKEUPS] = "wakeups",
        [REPORT_LABELS] = "labels",
        [REPORT_RATIOS] = "ratios",
        [REPORT_BRANCHES] = "branches",
        [REPORT_LEAKS] = "leaks",
        [REPORT_SHORT_LIVED] = "short-lived",
    };
    bool neighbours = settings->callers || settings->callees;
    *ret = neighbours ? REPORT_NEIGHBOURS : REPORT_OVERVIEW;
    if (!settings->table)
        return NULL;
    if (neighbours)
        return error_new("--callers and --callees are tables of their own; for another table of a part, use --focus");
    for (*ret = REPORT_FUNCTIONS; *ret < ARRAY_SIZE(names); ++*ret)
        if (strcmp(settings->table, names[*ret]) == 0)
            return NULL;
    *ret = report_is_of_data(settings->table) ? REPORT_OF_DATA : REPORT_OF_TRACE;
    if (*ret == REPORT_OF_DATA || trace_table_named(settings->table))
        return NULL;
    return error_new("--table: '%s' is not one of " TABLE_NAMES, settings->table);
}

static struct error *choose_split(const char *by, enum report_table table, enum tally_split *ret)
{
    bool migrations = table == REPORT_MIGRATIONS;
    *ret = migrations ? SPLIT_BY_THREAD : SPLIT_NONE;
    if (!by)
        return NULL;
    if (!report_is_of_tallies(table) && table != REPORT_WAKEUPS)
        return error_new("--by goes with --table syscalls, files, migrations, wakeups or events");
    if (strcmp(by, "process") == 0)
        *ret = SPLIT_BY_PROCESS;
    else if (strcmp(by, "thread") == 0)
        *ret = SPLIT_BY_THREAD;
    else if (migrations && strcmp(by, "cpu") == 0)
        *ret = SPLIT_NONE;
    else
        return error_new("--by: '%s' is not one of process, thread%s", by, migrations ? ", cpu" : "");
    return NULL;
}

static struct error *choose_options(const struct report_settings *settings, struct report_options *options)
{
    TRY(choose_table(settings, &options->table));
    const struct trace_table *of_trace = settings->table ? trace_table_named(settings->table) : NULL;
    if (settings->event && !(of_trace && of_trace->chooses_events))
        return error_new("--event goes with --table log");
    TRY(of_trace ? NULL : choose_split(settings->by, options->table, &options->split));
    if (options->table == REPORT_BRANCHES && (settings->sort || settings->reading.selection.threads))
        return error_new("--table branches %s", settings->sort ? "has its own orders, and takes no --sort"
                                                               : "is not split by --threads; --thread RE chooses some");
    if (settings->sort && strcmp(settings->sort, "total") == 0)
        options->order = SORT_BY_TOTAL;
    else if (settings->sort && strcmp(settings->sort, "self") != 0)
        return error_new("--sort: '%s' is neither 'self' nor 'total'", settings->sort);
    if (settings->sort && options->table == REPORT_OF_DATA)
        return error_new("--table %s has its own order, and takes no --sort", settings->table);
    if (settings->limit) {
        uint64_t limit;
        TRY(error_wrap(parse_number(settings->limit, &limit), "--limit"));
        options->limit = limit ? limit : SIZE_MAX;
    }
    options->callers = settings->callers;
    options->callees = settings->callees;
    return NULL;
}

static bool is_for_trace(const struct report_settings *settings, enum report_table table, const struct profile *profile)
{
    if (table == REPORT_OF_TRACE || !profile->trace)
        return table == REPORT_OF_TRACE;
    if (table == REPORT_OVERVIEW)
        return !profile->samples.count;
    if (table == REPORT_WAKEUPS && profile->info.has_waits)
        return derived_waits_are_best(profile, &settings->reading.selection);
    const struct trace_table *shared = settings->table ? trace_table_named(settings->table) : NULL;
    return shared && (trace_table_can_answer(shared, profile->trace) || !profile->info.has_waits);
}

static struct error *report_samples(const struct report_settings *settings, struct report_options *options,
                                    const struct profile *profile, struct page *page)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(reading_need_samples(profile, options->source));
    TRY(choose_split(settings->by, options->table, &options->split));
    TRY(error_wrap(view_create(profile, options->selection, &view), "%s", options->source));
    if (settings->json)
        return report_write_json(&page->text, view, options);
    TRY(report_draw(page, view, options));
    if (profile->trace && options->table == REPORT_OVERVIEW)
        trace_tables_offer(page, profile->trace);
    return NULL;
}

static struct error *report(struct report_settings *settings, size_t path_count, const char *const *paths)
{
    struct report_options options = {.source = reading_source(path_count, paths),
                                     .selection = &settings->reading.selection};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(choose_options(settings, &options));
    TRY(reading_load(&settings->reading, path_count, paths, &profile));

    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (options.table == REPORT_OF_DATA) {
        TRY(report_data(profile, settings->table, &options, &settings->reading, settings->json, &page));
        return output_deliver(&output, &page.text);
    }
    struct trace_request request = {
        .table = settings->table,
        .by = settings->by,
        .event = settings->event,
        .source = options.source,
        .selection = options.selection,
        .limit = options.limit,
        .json = settings->json,
    };
    TRY(is_for_trace(settings, options.table, profile) ? report_trace(profile, &request, &page, &output)
                                                       : report_samples(settings, &options, profile, &page));
    return output_deliver(&output, &page.text);
}

static int run_report(void *settings, size_t operand_count, char **operands)
{
    return output_status(report(settings, operand_count, (const char *const *)operands));
}

#define FIELD(name) offsetof(struct report_settings, name)

static const struct command_option options[] = {
    {"table", 0, OPTION_STRING, FIELD(table), "NAME", "one table at length: " TABLE_NAMES, TABLE_NAMES},
    {"by", 0, OPTION_STRING, FIELD(by), "WHAT", "split a table's rows by process, thread or cpu, where it can be",
     "process, thread, cpu"},
    {"event", 'e', OPTION_PATTERN, FIELD(event), "RE", "with --table log, only the events whose name matches"},
    {"sort", 0, OPTION_STRING, FIELD(sort), "COST", "order the rows by self (the default) or total", "self, total"},
    {"limit", 'n', OPTION_STRING, FIELD(limit), "N", "at most N rows of each table; 0 for all"},
    {"callers", 0, OPTION_PATTERN, FIELD(callers), "RE", "what calls the matching functions"},
    {"callees", 0, OPTION_PATTERN, FIELD(callees), "RE", "what the matching functions call"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Show the hottest functions and the call tree",
    .usage = "[FILE...] [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell report\n"
                "dwell report --callers '^malloc$'\n"
                "dwell report --table tree --user --focus processCommand\n"
                "dwell report --table syscalls --by process\n"
                "dwell report --table leaks\n"
                "dwell report --table types --metric page-faults\n"
                "dwell report trace.dat --table log --event vblank --time 2s..3s\n"
                "dwell report old.dwell --sort total --limit 40\n",
    .groups =
        (const struct option_group[]){{"Options", options}, {READING_TITLE, reading_options, FIELD(reading)}, {0}},
    .settings_bytes = sizeof(struct report_settings),
    .run = run_report,
};
