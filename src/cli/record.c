#include "cli/options.h"
#include "cli/record_beside.h"
#include "cli/record_downloads.h"
#include "cli/record_plan.h"
#include "cli/record_status.h"
#include "cli/supervisor.h"
#include "collect/heap_channel.h"
#include "collect/hook_file.h"
#include "hook/report.h"
#include "record/file_pattern.h"
#include "record/heap_plan.h"

struct session {
    struct recorder_settings settings;
    struct supervisor supervisor;
    struct beside beside;
    struct record_plan plan;
    struct heap_plan heap_plan;
    struct runtime_options runtime_options;
    struct loop_output *loop; /* or else the next two */
    struct buffer path;
    struct destination destination;
    struct download_settings *downloads;
    bool downloads_later; /* the output is a file, to which names can be added at the end */
    struct recorder_progress progress;
    struct warnings warnings;
};

static struct error *release_target(struct session *session)
{
    const struct heap_channel *channel = session->settings.channel;
    if (session->beside.pid)
        return beside_release(&session->beside, channel ? heap_channel_path(channel) : "");
    return supervisor_release_command(&session->supervisor);
}

static struct error *record(struct session *session)
{
    CLEANUP(recorder_destroy_pointer) struct recorder *recorder = NULL;
    TRY(recorder_create(&session->settings, &recorder));
    if (*recorder_advice(recorder) && !session->plan.asprof.quiet)
        command_note("%s", recorder_advice(recorder));
    for (size_t i = 0; i < session->settings.hits.notes.count && !session->plan.asprof.quiet; i++)
        command_note("%s", session->settings.hits.notes.messages[i]);
    TRY(recorder_start(recorder));
    TRY(release_target(session));
    TRY(destination_begin(&session->destination));

    CLEANUP(status_line_remove)
    struct status_line line = {
        .target = buffer_string(&session->settings.target->description),
        .shares_terminal = session->supervisor.launch.pid,
    };
    for (;;) {
        TRY(recorder_advance(recorder, &session->progress));
        if (session->progress.ending)
            break;
        if (!session->beside.pid && !session->plan.asprof.quiet)
            status_line_update(&line, &session->progress);
    }
    if (session->beside.pid && beside_is_exiting(&session->beside, session->settings.signal_fd))
        recorder_expect_exit(recorder, session->beside.pid);
    beside_resume_messages(&session->beside);
    if (!session->loop && destination_can_stall(&session->destination))
        supervisor_release_signals(&session->supervisor);
    return recorder_finish(recorder, &session->progress);
}

static void print_next_step(const struct session *session)
{
    const char *path = session->destination.file.path;
    const struct sample_counts *samples = &session->progress.samples;
    if (session->loop) {
        loop_output_print(session->loop);
    } else if (session->destination.export || !(samples->all + samples->waits + session->progress.heap.samples) ||
               strcmp(path, "-") == 0) {
        command_note("wrote %s", strcmp(path, "-") == 0 ? "the profile to standard output" : path);
    } else if (session->settings.hits.events.count > (size_t)session->settings.without_cpu) {
        command_note(
            "wrote %s; next: `dwell info` has each event's total, and `dwell report --metric EVENT` its stacks", path);
    } else if (strcmp(path, DEFAULT_OUTPUT) == 0) {
        command_note("wrote %s; next: `dwell report`, %sor `dwell export -o flame.svg`", path,
                     samples->waits ? "`dwell waits`, " : "");
    } else {
        command_note("next: `dwell report %s`, or `dwell export %s -o flame.svg`", path, path);
    }
}

static struct error *prepare_command(struct session *session, char *const *command)
{
    struct launch *launch = &session->supervisor.launch;
    const struct runtime_options *added = &session->runtime_options;
    if (session->settings.heap != HEAP_BY_HOOK)
        return launch_prepare(launch, command, NULL, added->variables);

    CLEANUP(buffer_deinit) struct buffer preload = {0};
    CLEANUP(buffer_deinit) struct buffer channel = {0};
    TRY(hook_file_provide(&preload));
    TRY(heap_channel_create(&session->settings.channel));
    buffer_printf(&channel, REPORT_CHANNEL_VARIABLE "=%s", heap_channel_path(session->settings.channel));
    TRY_ALLOC(!channel.failed);
    char *variables[2 + ARRAY_SIZE(added->variables)] = {preload.bytes, channel.bytes};
    memcpy(variables + 2, added->variables, sizeof(added->variables));
    return launch_prepare(launch, command, NULL, variables);
}

/* What %p stands for. */
static uint32_t named_pid(const struct session *session)
{
    const struct target *target = session->settings.target;
    if (target->is_command)
        return (uint32_t)session->settings.command_pid;
    return target->pids.ids.count ? target->pids.ids.items[0] : (uint32_t)getpid();
}

static struct error *open_output(struct session *session)
{
    const struct record_plan *plan = &session->plan;
    struct recorder_settings *settings = &session->settings;
    if (settings->schedule.length_ns) {
        struct loop_output_settings loop = {plan->output, settings->schedule.length_ns, plan->keep, plan->export};
        TRY(loop_output_create(&loop, named_pid(session), &session->loop));
        settings->files = loop_output_files(session->loop);
        return NULL;
    }
    struct file_pattern_values values = {.unix_ns = clock_now_ns(CLOCK_REALTIME), .pid = named_pid(session)};
    if (plan->is_pattern)
        file_pattern_expand(&session->path, plan->output, values);
    TRY_ALLOC(!session->path.failed);
    settings->output_path = plan->is_pattern ? buffer_string(&session->path) : plan->output;
    TRY(destination_open(&session->destination, settings->output_path, &plan->export));
    settings->output_fd = session->destination.file.fd;
    bool is_file = session->destination.file.temporary.path;
    session->downloads_later = is_file && !session->beside.pid && downloads_wanted(session->downloads);
    return NULL;
}

/* The command is forked before the signals are caught, and they are caught before there are threads. */
static struct error *open_session(struct session *session, char *const *command)
{
    const char *log = session->beside.pid ? session->plan.asprof.log : NULL;
    TRY(log ? beside_log_to(&session->beside, log) : NULL);
    TRY(command ? prepare_command(session, command) : NULL);
    TRY(session->beside.pid && session->settings.heap ? heap_channel_create(&session->settings.channel) : NULL);
    session->settings.command_pid = session->supervisor.launch.pid;
    session->settings.warnings = &session->warnings;
    TRY(supervisor_prepare(&session->supervisor));
    session->settings.signal_fd = session->supervisor.signal_fd;
    return open_output(session);
}

static int fail(struct session *session, struct error *error)
{
    beside_resume_messages(&session->beside);
    command_fail(error);
    if (session->beside.pid)
        command_note("the program runs unprofiled");
    if (session->loop)
        loop_output_finish(session->loop);
    supervisor_wait(&session->supervisor, false); /* one that has started runs on unharmed */
    return session->supervisor.failure_status;
}

static int run_session(struct session *session)
{
    struct error *error = record(session);
    if (error)
        return fail(session, error);

    enum ending_cause ending = session->progress.ending;
    bool written = session->loop ? loop_output_finish(session->loop) : destination_finish(&session->destination);
    int status = supervisor_wait(&session->supervisor, ending != ENDING_COMMAND_EXITED);
    if (!written)
        return session->supervisor.failure_status;
    status_print_warnings(&session->warnings);
    if (!session->plan.asprof.quiet)
        status_print_summary(buffer_string(&session->settings.target->description), &session->progress);
    if (session->downloads_later && session->progress.samples.all + session->progress.heap.samples)
        record_add_downloads(&session->destination.file, session->destination.export, session->downloads,
                             *session->settings.search);
    if (!session->plan.asprof.quiet)
        print_next_step(session);
    return ending == ENDING_TIME_IS_UP ? STATUS_DONE : status;
}

static void session_deinit(struct session *session)
{
    if (session->settings.channel)
        heap_channel_destroy(session->settings.channel);
    loop_output_destroy_pointer(&session->loop);
    output_file_deinit(&session->destination.file);
    buffer_deinit(&session->path);
    record_plan_deinit(&session->plan);
    runtime_options_deinit(&session->runtime_options);
    heap_plan_deinit(&session->heap_plan);
    event_list_deinit(&session->settings.hits);
    warnings_deinit(&session->warnings);
    close_descriptor(&session->supervisor.signal_fd);
}

/* A program that has started dwell beside itself has the hook already. */
static struct error *plan_heap(struct session *session, char *const *command)
{
    if (!session->settings.heap || session->beside.pid)
        return NULL;
    TRY(heap_plan_make(&session->heap_plan, &session->settings, command));
    for (size_t i = 0; i < session->heap_plan.notes.count; i++)
        command_note("%s", session->heap_plan.notes.messages[i]);
    return NULL;
}

static struct error *read_options(struct session *session, struct record_options *options, char **operands)
{
    uint64_t program = 0;
    TRY(options->beside ? parse_number(options->beside, &program) : NULL);
    session->beside.pid = (uint32_t)program;
    session->settings.target_consents = program;
    TRY(record_options_apply(options, &session->settings));
    TRY(record_plan_init(&session->plan, options, &session->settings));
    TRY(record_options_target(options, operands, session->settings.target));
    TRY(record_options_add_for_runtimes(options, &session->runtime_options, &session->settings));
    return plan_heap(session, options->target.command);
}

static int run(void *settings, size_t operand_count, char **operands)
{
    struct record_options *options = settings;
    struct debug_search search = record_options_search(options);
    CLEANUP(target_deinit) struct target target = {.cgroup_fd = -1};
    CLEANUP(session_deinit)
    struct session session = {
        .settings = {.target = &target, .search = &search},
        .destination.file.fd = -1,
        .downloads = &options->downloads,
        .supervisor = supervisor_of(operand_count),
    };

    struct error *error = read_options(&session, options, operands);
    if (error)
        return session.beside.pid ? fail(&session, error) : command_fail(error);

    error = open_session(&session, options->target.command);
    /* What cannot be rewritten later gets what has been downloaded before, and its reader can ask for the rest. */
    AUTO_FREE char *cache =
        downloads_wanted(session.downloads) && !session.downloads_later ? download_cache_path() : NULL;
    search.download_cache = cache;
    return error ? fail(&session, error) : run_session(&session);
}

const struct command record_command = {
    .name = "record",
    .summary = "Record where a program's time goes, on the CPU and off it",
    .usage = "[OPTION...] [--] COMMAND... | -p PID | --name RE | --cgroup PATH | -a",
    .examples = "  dwell record -- make -j8                             a command and all that it starts\n"
                "  dwell record -p 1234 -d 10s                          a running process, for ten seconds\n"
                "  dwell record --name redis-server -- redis-benchmark  a server, while a client runs\n"
                "  dwell record -p 1234 --loop 10m --keep 6             the last hour, in a file for each ten minutes\n"
                "  sudo dwell record -e skb:kfree_skb -- ./server       the stacks that hit a tracepoint\n"
                "  dwell record -e cycles,instructions -- ./app         instructions a cycle, by function\n"
                "  sudo dwell record -a -d 5s -o flame.svg              the machine, straight to a flame graph\n",
    .groups = record_option_groups,
    .settings_bytes = sizeof(struct record_options),
    .launches = true,
    .run = run,
};
