#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "cli/export.h"
#include "cli/record_downloads.h"
#include "cli/record_options.h"
#include "cli/record_status.h"
#include "collect/launch.h"
#include "record/output_file.h"

#define DEFAULT_OUTPUT "profile.dwell"

/* As env(1) has them. */
enum {
    STATUS_DWELL_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

struct session {
    struct recorder_settings settings;
    struct launch launch;
    struct output_file output;
    bool exports; /* the output's name asks for another format, which is made from a temporary profile at the end */
    struct download_settings *downloads;
    bool downloads_later; /* the output is a file, to which names can be added at the end */
    sigset_t stop_signals;
    struct recorder_progress progress;
    struct warnings warnings;
    int failure_status;
};

/* The command has been forked already, and inherits none of this. */
static struct error *prepare_process(struct session *session)
{
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the rings hold other programs' stacks */

    struct sigaction hang_up;
    sigemptyset(&session->stop_signals);
    sigaddset(&session->stop_signals, SIGINT);
    sigaddset(&session->stop_signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&session->stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &session->stop_signals, NULL);
    session->settings.signal_fd = signalfd(-1, &session->stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return session->settings.signal_fd < 0 ? error_system(errno, "signalfd") : NULL;
}

/* From here on, a further Ctrl-C ends dwell itself. */
static void stop_catching_signals(struct session *session)
{
    for (struct signalfd_siginfo taken; read(session->settings.signal_fd, &taken, sizeof(taken)) > 0;)
        continue;
    sigprocmask(SIG_UNBLOCK, &session->stop_signals, NULL);
}

static struct error *release_command(struct session *session)
{
    struct error *error = launch_release(&session->launch);
    if (error)
        session->failure_status = error->code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return error;
}

static struct error *record(struct session *session)
{
    CLEANUP(recorder_destroy_pointer) struct recorder *recorder = NULL;
    TRY(recorder_create(&session->settings, &recorder));
    if (*recorder_advice(recorder))
        command_note("%s", recorder_advice(recorder));
    TRY(recorder_start(recorder));
    TRY(session->launch.pid ? release_command(session) : NULL);
    TRY(session->exports ? NULL : output_file_put_in_place(&session->output));

    CLEANUP(status_line_remove)
    struct status_line line = {
        .target = buffer_string(&session->settings.target->description),
        .shares_terminal = session->launch.pid,
    };
    for (;;) {
        TRY(recorder_advance(recorder, &session->progress));
        if (session->progress.ending)
            break;
        status_line_update(&line, &session->progress);
    }
    if (lseek(session->output.fd, 0, SEEK_CUR) < 0) /* a pipe's reader can keep dwell waiting for ever */
        stop_catching_signals(session);
    return recorder_finish(recorder, &session->progress);
}

static int wait_for_command(struct session *session, bool terminate)
{
    stop_catching_signals(session);
    if (!session->launch.pid)
        return STATUS_DONE;
    if (terminate)
        kill(session->launch.pid, SIGTERM);
    return launch_wait(&session->launch);
}

static bool export_recording(struct session *session)
{
    struct error *error = output_file_keep_old(session->output.path);
    if ((error ? command_fail(error) : export_file(session->output.temporary.path, session->output.path)) ==
        STATUS_DONE)
        return true;
    command_note("the recording is kept as %s", session->output.temporary.path);
    free(TAKE(session->output.temporary.path));
    return false;
}

static void print_next_step(const struct session *session)
{
    const char *path = session->output.path;
    const struct sample_counts *samples = &session->progress.samples;
    if (session->exports || !(samples->all + samples->waits) || strcmp(path, "-") == 0) {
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
    struct error *error = prepare_process(session);
    if (!error)
        error = record(session);
    if (error) {
        command_fail(error);
        wait_for_command(session, false); /* one that has started runs on unharmed */
        return session->failure_status;
    }

    enum ending_cause ending = session->progress.ending;
    bool written = !session->exports || export_recording(session);
    int status = wait_for_command(session, ending != ENDING_COMMAND_EXITED);
    if (!written)
        return session->failure_status;
    status_print_warnings(&session->warnings);
    status_print_summary(buffer_string(&session->settings.target->description), &session->progress);
    if (session->downloads_later && session->progress.samples.all)
        record_add_downloads(&session->output, session->exports, session->downloads, *session->settings.search);
    print_next_step(session);
    return ending == ENDING_TIME_IS_UP ? STATUS_DONE : status;
}

static struct error *open_session(struct session *session, const char *path, char *const *command)
{
    TRY(output_file_init(&session->output, path));
    session->exports = session->output.temporary.path && export_recognises(path);
    session->downloads_later = session->output.temporary.path && downloads_wanted(session->downloads);
    session->settings.output_fd = session->output.fd;
    session->settings.output_path = path;
    session->settings.warnings = &session->warnings;
    TRY(command ? launch_prepare(&session->launch, command) : NULL);
    session->settings.command_pid = session->launch.pid;
    return NULL;
}

static int run(void *settings, size_t operand_count, char **operands)
{
    struct record_options *options = settings;
    options->target.command = operand_count ? operands : NULL;
    options->target.pid_lists = options->pids.strings.items;
    options->target.pid_list_count = options->pids.strings.count;
    struct debug_search search = {options->debug_directories.strings.items, options->debug_directories.strings.count,
                                  options->sysroot};
    CLEANUP(target_deinit) struct target target = {.cgroup_fd = -1};
    struct session session = {
        .settings = {.target = &target, .search = &search, .signal_fd = -1},
        .output = {.fd = -1},
        .downloads = &options->downloads,
        .failure_status = operand_count ? STATUS_DWELL_FAILED : STATUS_ERROR,
    };

    struct error *error = record_options_apply(options, &session.settings);
    if (!error)
        error = target_init(&target, &options->target);
    if (error)
        return command_fail(error);

    error = open_session(&session, options->output ? options->output : DEFAULT_OUTPUT, options->target.command);
    /* A pipe cannot be rewritten, so it gets what has been downloaded before, and its reader can ask for the rest. */
    AUTO_FREE char *cache =
        downloads_wanted(session.downloads) && !session.downloads_later ? download_cache_path() : NULL;
    search.download_cache = cache;
    int status = error ? (command_fail(error), session.failure_status) : run_session(&session);
    output_file_deinit(&session.output);
    warnings_deinit(&session.warnings);
    close_descriptor(&session.settings.signal_fd);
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
