#include "cli/export.h"
#include "cli/record_downloads.h"
#include "cli/record_options.h"
#include "cli/record_status.h"
#include "cli/supervisor.h"
#include "collect/heap_channel.h"
#include "collect/hook_file.h"
#include "hook/report.h"
#include "record/output_file.h"

#define DEFAULT_OUTPUT "profile.dwell"

struct session {
    struct recorder_settings settings;
    struct supervisor supervisor;
    struct output_file output;
    bool exports; /* the output's name asks for another format, which is made from a temporary profile at the end */
    struct omissions omit;
    struct download_settings *downloads;
    bool downloads_later; /* the output is a file, to which names can be added at the end */
    struct recorder_progress progress;
    struct warnings warnings;
};

static struct error *record(struct session *session)
{
    CLEANUP(recorder_destroy_pointer) struct recorder *recorder = NULL;
    TRY(recorder_create(&session->settings, &recorder));
    if (*recorder_advice(recorder))
        command_note("%s", recorder_advice(recorder));
    TRY(recorder_start(recorder));
    TRY(supervisor_release_command(&session->supervisor));
    TRY(session->exports ? NULL : output_file_put_in_place(&session->output));

    CLEANUP(status_line_remove)
    struct status_line line = {
        .target = buffer_string(&session->settings.target->description),
        .shares_terminal = session->supervisor.launch.pid,
    };
    for (;;) {
        TRY(recorder_advance(recorder, &session->progress));
        if (session->progress.ending)
            break;
        status_line_update(&line, &session->progress);
    }
    if (lseek(session->output.fd, 0, SEEK_CUR) < 0) /* a pipe's reader can keep dwell waiting for ever */
        supervisor_release_signals(&session->supervisor);
    return recorder_finish(recorder, &session->progress);
}

static bool export_recording(struct session *session)
{
    const char *path = session->output.path;
    struct error *error = output_file_keep_old(path);
    if ((error ? command_fail(error) : export_file(session->output.temporary.path, path, session->omit)) == STATUS_DONE)
        return true;
    command_note("the recording is kept as %s", session->output.temporary.path);
    free(TAKE(session->output.temporary.path));
    return false;
}

static void print_next_step(const struct session *session)
{
    const char *path = session->output.path;
    const struct sample_counts *samples = &session->progress.samples;
    if (session->exports || !(samples->all + samples->waits + session->progress.heap.samples) ||
        strcmp(path, "-") == 0) {
        command_note("wrote %s", strcmp(path, "-") == 0 ? "the profile to standard output" : path);
    } else if (strcmp(path, DEFAULT_OUTPUT) == 0) {
        command_note("wrote %s; next: `dwell report`, %sor `dwell export -o flame.svg`", path,
                     samples->waits ? "`dwell waits`, " : "");
    } else {
        command_note("next: `dwell report %s`, or `dwell export %s -o flame.svg`", path, path);
    }
}

static int run_session(struct session *session)
{
    struct error *error = supervisor_prepare(&session->supervisor);
    session->settings.signal_fd = session->supervisor.signal_fd;
    if (!error)
        error = record(session);
    if (error) {
        command_fail(error);
        supervisor_wait(&session->supervisor, false); /* one that has started runs on unharmed */
        return session->supervisor.failure_status;
    }

    enum ending_cause ending = session->progress.ending;
    bool written = !session->exports || export_recording(session);
    int status = supervisor_wait(&session->supervisor, ending != ENDING_COMMAND_EXITED);
    if (!written)
        return session->supervisor.failure_status;
    status_print_warnings(&session->warnings);
    status_print_summary(buffer_string(&session->settings.target->description), &session->progress);
    if (session->downloads_later && session->progress.samples.all + session->progress.heap.samples)
        record_add_downloads(&session->output, session->exports ? &session->omit : NULL, session->downloads,
                             *session->settings.search);
    print_next_step(session);
    return ending == ENDING_TIME_IS_UP ? STATUS_DONE : status;
}

static struct error *prepare_command(struct session *session, char *const *command)
{
    struct launch *launch = &session->supervisor.launch;
    if (session->settings.heap != HEAP_BY_HOOK)
        return launch_prepare(launch, command, NULL, NULL);

    CLEANUP(buffer_deinit) struct buffer preload = {0};
    CLEANUP(buffer_deinit) struct buffer channel = {0};
    TRY(hook_file_provide(&preload));
    TRY(heap_channel_create(&session->settings.channel));
    buffer_printf(&channel, REPORT_CHANNEL_VARIABLE "=%s", heap_channel_path(session->settings.channel));
    TRY_ALLOC(!channel.failed);
    return launch_prepare(launch, command, NULL, (char *[]){preload.bytes, channel.bytes, NULL});
}

static struct error *open_session(struct session *session, const char *path, char *const *command)
{
    TRY(output_file_init(&session->output, path));
    session->exports = session->output.temporary.path && export_recognises(path);
    session->downloads_later = session->output.temporary.path && downloads_wanted(session->downloads);
    session->settings.output_fd = session->output.fd;
    session->settings.output_path = path;
    session->settings.warnings = &session->warnings;
    TRY(command ? prepare_command(session, command) : NULL);
    session->settings.command_pid = session->supervisor.launch.pid;
    return NULL;
}

static int run(void *settings, size_t operand_count, char **operands)
{
    struct record_options *options = settings;
    struct debug_search search = record_options_search(options);
    CLEANUP(target_deinit) struct target target = {.cgroup_fd = -1};
    struct session session = {
        .settings = {.target = &target, .search = &search},
        .output = {.fd = -1},
        .omit = options->omit,
        .downloads = &options->downloads,
        .supervisor = supervisor_of(operand_count),
    };

    struct error *error = record_options_apply(options, &session.settings);
    if (!error)
        error = record_options_target(options, operands, &target);
    if (error)
        return command_fail(error);

    error = open_session(&session, options->output ? options->output : DEFAULT_OUTPUT, options->target.command);
    /* A pipe cannot be rewritten, so it gets what has been downloaded before, and its reader can ask for the rest. */
    AUTO_FREE char *cache =
        downloads_wanted(session.downloads) && !session.downloads_later ? download_cache_path() : NULL;
    search.download_cache = cache;
    int status = error ? (command_fail(error), session.supervisor.failure_status) : run_session(&session);
    if (session.settings.channel)
        heap_channel_destroy(session.settings.channel);
    output_file_deinit(&session.output);
    warnings_deinit(&session.warnings);
    close_descriptor(&session.supervisor.signal_fd);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Record where a program's time goes, on the CPU and off it",
    .usage = "[OPTION...] [--] COMMAND... | -p PID | --name RE | --cgroup PATH | -a",
    .examples = "  dwell record -- make -j8                            a command and all that it starts\n"
                "  dwell record -p 1234 -d 10s                         a running process, for ten seconds\n"
                "  dwell record --name redis-server -- redis-benchmark a server, while a client runs\n"
                "  sudo dwell record -a -d 5s -o flame.svg             the machine, straight to a flame graph\n",
    .groups = record_option_groups,
    .settings_bytes = sizeof(struct record_options),
    .launches = true,
    .run = run,
};
