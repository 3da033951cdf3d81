#include "base/escape.h"
#include "cli/destination.h"
#include "cli/record_status.h"
#include "cli/supervisor.h"
#include "cli/trace_options.h"
#include "render/quantity.h"

struct session {
    const struct trace_options *options;
    struct tracer_settings settings;
    struct trace_request request;
    struct supervisor supervisor;
    struct destination destination;
    struct export_request export;
    struct tracer_progress progress;
    struct warnings notes, warnings;
};

static const char *target_of(const struct session *session)
{
    return buffer_string(&session->settings.recording.target->description);
}

static void describe(struct buffer *text, const struct tracer_progress *progress)
{
    const struct trace_counts *counts = &progress->counts;
    buffer_printf(text, "%s event%s in %s, %s lost", quantity_count((double)counts->events).text,
                  plural(counts->events), quantity_duration((double)progress->recording.info.duration_ns).text,
                  quantity_count((double)counts->lost_events).text);
}

static void show_progress(struct status_line *line, const struct tracer_progress *progress)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "tracing ");
    escape_terminal(&text, text_of(line->target));
    buffer_printf(&text, ": ");
    describe(&text, progress);
    status_line_show(line, buffer_string(&text));
}

static void print_notes(const struct warnings *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        command_note("%s", notes->messages[i]);
    if (notes->omitted)
        command_note("and %s more like these", quantity_count((double)notes->omitted).text);
}

static struct error *trace(struct session *session)
{
    CLEANUP(tracer_destroy_pointer) struct tracer *tracer = NULL;
    struct error *error = tracer_create(&session->settings, &tracer);
    print_notes(&session->notes);
    TRY(error);
    TRY(tracer_start(tracer));
    TRY(supervisor_release_command(&session->supervisor));
    TRY(destination_begin(&session->destination));

    CLEANUP(status_line_remove)
    struct status_line line = {.target = target_of(session), .shares_terminal = session->supervisor.launch.pid};
    for (;;) {
        TRY(tracer_advance(tracer, &session->progress));
        if (session->progress.recording.ending)
            break;
        if (!session->options->quiet)
            show_progress(&line, &session->progress);
    }
    if (destination_can_stall(&session->destination))
        supervisor_release_signals(&session->supervisor);
    return tracer_finish(tracer, &session->progress);
}

static void print_summary(const struct session *session)
{
    const struct tracer_progress *progress = &session->progress;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe(&text, progress);
    command_note("%s%s: %s", target_of(session), progress->recording.ending == ENDING_TARGETS_EXITED ? " exited" : "",
                 buffer_string(&text));
    if (session->settings.profiles)
        status_print_summary("beside them", &(struct recorder_progress){.info = progress->recording.info,
                                                                        .samples = progress->recording.samples});
    if (!progress->counts.events && session->settings.recording.target->scope != SAMPLE_EVERYTHING)
        command_note("what interrupts and the kernel's threads do for a process is seen only on the whole machine");
}

static void print_next_step(const struct session *session)
{
    const char *path = session->destination.file.path;
    if (strcmp(path, "-") == 0)
        command_note("wrote the trace to standard output");
    else if (session->destination.export || !session->progress.counts.events)
        command_note("wrote %s", path);
    else if (strcmp(path, DEFAULT_OUTPUT) == 0)
        command_note("wrote %s; next: `dwell report`, `dwell view`, or `dwell export -o trace.dat`", path);
    else
        command_note("next: `dwell report %s`, or `dwell view %s`", path, path);
}

/* The command is forked first, so that it has none of dwell's signal mask, limits or descriptors. */
static struct error *open_session(struct session *session, char *const *command)
{
    struct recorder_settings *recording = &session->settings.recording;
    TRY(command[0] ? launch_prepare(&session->supervisor.launch, command, NULL, NULL) : NULL);
    TRY(supervisor_prepare(&session->supervisor));
    recording->output_path = session->options->output ? session->options->output : DEFAULT_OUTPUT;
    session->export.has_trace = true;
    TRY(destination_open(&session->destination, recording->output_path, &session->export));
    recording->command_pid = session->supervisor.launch.pid;
    recording->signal_fd = session->supervisor.signal_fd;
    recording->output_fd = session->destination.file.fd;
    recording->warnings = &session->warnings;
    session->settings.notes = &session->notes;
    return NULL;
}

static int run_session(struct session *session, char *const *command)
{
    struct error *error = open_session(session, command);
    error = error ? error : trace(session);
    if (error) {
        command_fail(error);
        supervisor_wait(&session->supervisor, false); /* a command that has started runs on unharmed */
        return session->supervisor.failure_status;
    }
    enum ending_cause ending = session->progress.recording.ending;
    bool written = destination_finish(&session->destination);
    int status = supervisor_wait(&session->supervisor, ending != ENDING_COMMAND_EXITED);
    if (!written)
        return session->supervisor.failure_status;
    status_print_warnings(&session->warnings);
    if (!session->options->quiet)
        print_summary(session);
    uint64_t gaps = session->progress.counts.gaps;
    if (gaps)
        command_note("dwell could not keep up, so the trace has %s gap%s; raise -b, or ask for fewer events",
                     quantity_count((double)gaps).text, plural(gaps));
    if (!session->options->quiet)
        print_next_step(session);
    return ending == ENDING_TIME_IS_UP ? STATUS_DONE : status;
}

static void session_deinit(struct session *session)
{
    output_file_deinit(&session->destination.file);
    trace_request_deinit(&session->request);
    warnings_deinit(&session->notes);
    warnings_deinit(&session->warnings);
    close_descriptor(&session->supervisor.signal_fd);
}

static int run(void *settings, size_t operand_count, char **operands)
{
    const struct debug_search search = {0};
    CLEANUP(target_deinit) struct target target = {.cgroup_fd = -1};
    CLEANUP(session_deinit)
    struct session session = {
        .options = settings,
        .settings.recording = {.target = &target, .search = &search},
        .supervisor = supervisor_of(operand_count),
        .destination.file.fd = -1,
    };
    struct error *error = trace_options_apply(settings, operands, &session.request, &session.settings);
    return error ? command_fail(error) : run_session(&session, operands);
}

const struct command trace_command = {
    .name = "trace",
    .summary = "Record the kernel's tracepoints on a timeline, as trace-cmd does",
    .usage = "[OPTION...] -e SYSTEM:EVENT... [[--] COMMAND...]",
    .examples = "  sudo dwell trace --preset gpu sleep 4                  the scheduler and the GPU, for four seconds\n"
                "  sudo dwell trace --preset sched --profile -F ./server  one program, with its stacks\n"
                "  sudo dwell trace -e irq -v -e 'softirq_*' -d 1s        a system, less some of its events\n"
                "  sudo dwell trace -e kfree_skb -f 'reason > 2'          until Ctrl-C, through the kernel's filter\n"
                "  sudo dwell trace -e sched -o trace.dat make            for KernelShark or gpuvis\n",
    .groups = trace_option_groups,
    .settings_bytes = sizeof(struct trace_options),
    .launches = true,
    .run = run,
};
