#include "cli/top.h"

#include <errno.h>

#include "cli/record_status.h"
#include "cli/terminal.h"
#include "collect/support.h"

#define TABLE_NAMES "functions, tree, threads, processes, waits, syscalls, files"
#define DEFAULT_WINDOW_NS (5 * SECOND_NS)
#define SHORTEST_PERIOD_NS (250 * MILLISECOND_NS)
#define LONGEST_PERIOD_NS (600 * SECOND_NS)

static struct error *choose_table(const char *name, const struct top_table **ret)
{
    static const struct top_table tables[] = {
        {"functions", SCREEN_FUNCTIONS, REPORT_FUNCTIONS},
        {"tree", SCREEN_TREE, REPORT_TREE},
        {"threads", SCREEN_THREADS, REPORT_THREADS},
        {"processes", SCREEN_THREADS, REPORT_PROCESSES},
        {"syscalls", SCREEN_SYSCALLS, REPORT_SYSCALLS},
        {"files", SCREEN_FILES, REPORT_FILES},
        {"waits", SCREEN_WAITS},
    };
    for (*ret = tables; *ret < tables + ARRAY_SIZE(tables); ++*ret) {
        if (!name || strcmp(name, (*ret)->name) == 0)
            return NULL;
    }
    return error_new("--table: '%s' is not one of " TABLE_NAMES, name);
}

static struct error *check_pattern(const char *option, const char *expression)
{
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    return expression ? error_wrap(pattern_create(expression, &pattern), "%s", option) : NULL;
}

static struct error *check_waits(const struct top *top, bool has_waits)
{
    const char *metric = top->options->selection.metric;
    bool is_of_waits = metric && strcmp(metric, METRIC_CPU) != 0;
    if (is_of_waits && strcmp(metric, METRIC_WALL) != 0 && strcmp(metric, METRIC_WAIT) != 0 &&
        strcmp(metric, METRIC_BLAME) != 0)
        return error_new("--metric: '%s' is not one of cpu, wall, wait, blame", metric);
    if (!has_waits && (is_of_waits || top->table->screen == SCREEN_WAITS))
        return error_new("waits cannot be shown without recording them: add wall to -e");
    return NULL;
}

static struct error *complete_options(struct top_options *options, char **operands)
{
    options->batch |= options->json || !terminal_is_usable();
    if (!options->interval_ns)
        options->interval_ns = SECOND_NS;
    if (!options->window_ns)
        options->window_ns = MAX(options->interval_ns, options->batch ? 0 : DEFAULT_WINDOW_NS);
    if (MIN(options->interval_ns, options->window_ns) < SHORTEST_PERIOD_NS ||
        MAX(options->interval_ns, options->window_ns) > LONGEST_PERIOD_NS)
        return error_new("--interval and --window take from 250ms to 10m");
    TRY(check_pattern("--focus", options->selection.focus));
    TRY(check_pattern("--ignore", options->selection.ignore));

    struct target_request *target = &options->record.target;
    if (operands[0] || options->record.pids.strings.count || target->name || target->cgroup || target->everything)
        return NULL;
    target->everything = true;
    if (support_perf_access() != PERF_ACCESS_MACHINE)
        return error_new(
            "watching every process needs root: run dwell with sudo, or give a command, -p PID or --name RE");
    return NULL;
}

/* Beside JSON or tables, a command's own output goes to standard error. */
static struct error *prepare_command(struct top *top, struct recorder_settings *settings, char *const *command)
{
    static const int beside_tables[] = {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO};
    CLEANUP(runtime_options_deinit) struct runtime_options added = {0};
    TRY(record_options_add_for_runtimes(&top->options->record, &added, settings));
    if (!top->options->batch)
        TRY(captured_output_create(&top->output));
    return launch_prepare(&top->supervisor.launch, command,
                          top->output ? captured_output_streams(top->output) : beside_tables, added.variables);
}

static struct error *watch(struct top *top, struct recorder_settings *settings, char *const *command,
                           struct recorder_progress *progress)
{
    const struct top_options *options = top->options;
    TRY(command ? prepare_command(top, settings, command) : NULL);
    TRY(supervisor_prepare(&top->supervisor));
    if (!options->batch) {
        terminal_guard();
        terminal_hold_signals();
    }
    TRY(top->output ? captured_output_start(top->output) : NULL);
    settings->command_pid = top->supervisor.launch.pid;
    settings->signal_fd = top->supervisor.signal_fd;
    settings->syscalls |= report_is_of_tallies(top->table->report);
    settings->syscalls_later = !options->batch;

    CLEANUP(live_destroy_pointer) struct live *live = NULL;
    TRY(live_create(settings, MAX(options->window_ns, options->interval_ns) + SECOND_NS, &live));
    top->live = live;
    if (*live_advice(live))
        command_note("%s", live_advice(live));
    TRY(live_start(live));
    TRY(supervisor_release_command(&top->supervisor));
    TRY(options->batch ? top_print(top) : top_show(top));
    TRY(live_stop(live, progress));
    if (!progress->ending && supervisor_is_signalled(&top->supervisor))
        progress->ending = ENDING_SIGNAL;
    return NULL;
}

/* As with `record`, a command that dwell ends because its time is up or the user has quit has not failed. */
static int finish(struct top *top, struct error *error, enum ending_cause ending)
{
    if (error && error->code == EPIPE)
        error_free(TAKE(error));
    bool has_failed = error;
    if (error)
        command_fail(error);
    if (top->supervisor.launch.pid)
        top->command_status = supervisor_wait(&top->supervisor, !has_failed && ending != ENDING_COMMAND_EXITED);
    if (top->output)
        captured_output_replay(top->output);
    if (has_failed)
        return top->supervisor.failure_status;
    return ending == ENDING_COMMAND_EXITED || ending == ENDING_SIGNAL ? top->command_status : STATUS_DONE;
}

static int run(void *settings, size_t operand_count, char **operands)
{
    struct top_options *options = settings;
    struct debug_search search = record_options_search(&options->record);
    CLEANUP(target_deinit) struct target target = {.cgroup_fd = -1};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct recorder_settings recording = {.target = &target, .search = &search, .warnings = &warnings};
    struct top top = {.options = options, .search = &search, .supervisor = supervisor_of(operand_count)};

    struct error *error = choose_table(options->table, &top.table);
    if (!error)
        error = record_options_apply(&options->record, &recording);
    if (!error && recording.hits.events.count)
        error = error_new("top does not show tracepoints or perf's events; `dwell record -e` records them");
    event_list_deinit(&recording.hits);
    if (!error && recording.heap)
        error = error_new("top does not show memory; `dwell record -e alloc` records it");
    if (!error)
        error = check_waits(&top, recording.waits);
    if (!error)
        error = complete_options(options, operands);
    if (!error)
        error = record_options_target(&options->record, operands, &target);
    if (error)
        return command_fail(error);

    top.target = buffer_string(&target.description);
    struct recorder_progress progress = {0};
    error = watch(&top, &recording, options->record.target.command, &progress);
    int status = finish(&top, error, progress.ending);
    status_print_warnings(&warnings);
    captured_output_destroy_pointer(&top.output);
    close_descriptor(&top.supervisor.signal_fd);
    return status;
}

#define FIELD(name) offsetof(struct top_options, name)

static const struct command_option showing_options[] = {
    {"table", 0, OPTION_STRING, FIELD(table), "NAME", "what to print, or to show first: " TABLE_NAMES, TABLE_NAMES},
    {"interval", 0, OPTION_DURATION, FIELD(interval_ns), "DURATION", "between updates: 1s"},
    {"window", 0, OPTION_DURATION, FIELD(window_ns), "DURATION",
     "how far back to look: 5s, or the interval with --batch"},
    {"batch", 'b', OPTION_FLAG, FIELD(batch), NULL, "print a table each interval, as without a terminal"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "print a line of JSON each interval"},
    {"limit", 'n', OPTION_NUMBER, FIELD(limit), "N", "rows of each printed table: 20"},
    {"metric", 0, OPTION_STRING, FIELD(selection.metric), "NAME", "cpu (the default), wall, wait or blame",
     "cpu, wall, wait, blame"},
    {"user", 0, OPTION_FLAG, FIELD(selection.user), NULL, "hide kernel frames"},
    {"no-inline", 0, OPTION_FLAG, FIELD(selection.no_inline), NULL, "show physical frames only"},
    {"native", 0, OPTION_FLAG, FIELD(selection.native), NULL,
     "keep an interpreter's own frames between interpreted ones"},
    {"focus", 0, OPTION_PATTERN, FIELD(selection.focus), "RE", "keep the samples with a matching frame"},
    {"ignore", 0, OPTION_PATTERN, FIELD(selection.ignore), "RE", "drop the samples with a matching frame"},
    {0},
};

static const struct command_option recording_options[] = {
    {"freq", 'F', OPTION_STRING, FIELD(record.frequency), "HZ", "samples for each second of CPU time: 999, or max"},
    {"event", 'e', OPTION_STRINGS, FIELD(record.events), "EVENTS",
     "as for record; cpu leaves out the waits, and costs less", "wall, cpu, syscalls"},
    {"duration", 'd', OPTION_DURATION, FIELD(record.duration_ns), "DURATION", "stop after this long"},
    {"runtime-options", 0, OPTION_STRING, FIELD(record.runtime_options), "WHEN", "as in record: auto, always or never",
     "auto, always, never"},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(record.debug_directories), "DIR",
     "look for debug files in DIR/.build-id too"},
    {"sysroot", 0, OPTION_STRING, FIELD(record.sysroot), "DIR", "look for debug files in DIR/usr/lib/debug too"},
    {"collector", 0, OPTION_STRING, FIELD(record.collector), "bpf|perf", "for diagnosis: use this collector or fail"},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Watch functions, threads, waits and system calls live",
    .usage = "[OPTION...] [[--] COMMAND... | -p PID | --name RE | --cgroup PATH]",
    .examples = "sudo dwell top\n"
                "dwell top -p 1234\n"
                "dwell top -- make -j8\n"
                "sudo dwell top --name nginx --table syscalls\n"
                "dwell top -p 1234 --json --interval 10s\n",
    .groups = (const struct option_group[]){{TARGETS_TITLE, target_options, FIELD(record)},
                                            {"Showing", showing_options},
                                            {"Recording", recording_options},
                                            {0}},
    .settings_bytes = sizeof(struct top_options),
    .launches = true,
    .run = run,
};
