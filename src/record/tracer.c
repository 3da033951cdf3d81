#include "record/tracer.h"

#include <poll.h>

#define BATCH_NS (100 * MILLISECOND_NS)

struct tracer {
    struct tracer_settings settings;
    struct trace_source *source;
    struct recorder *recorder; /* with a profile, in place of the rest */

    struct ending ending;
    struct journal *journal;
    struct batch no_samples;
    uint64_t start_ns, start_unix_ns;
};

static struct error *create_recorder(struct tracer *tracer)
{
    struct recorder_settings settings = tracer->settings.recording;
    settings.source = trace_source_for_journal(tracer->source);
    TRY(error_wrap(recorder_create(&settings, &tracer->recorder), "--profile"));
    if (*recorder_advice(tracer->recorder))
        warnings_add(tracer->settings.notes, "%s", recorder_advice(tracer->recorder));
    return NULL;
}

static struct error *watch_endings(struct tracer *tracer)
{
    const struct recorder_settings *recording = &tracer->settings.recording;
    TRY(ending_init(&tracer->ending, recording->signal_fd, recording->command_pid));
    VECTOR_EACH(pid, &recording->target->pids.ids)
        TRY(ending_watch_target(&tracer->ending, *pid));
    return NULL;
}

struct error *tracer_create(const struct tracer_settings *settings, struct tracer **ret)
{
    if (settings->profiles && proc_own_pid_namespace())
        return error_new("--profile cannot work inside a PID namespace: samples would have its ids and tracepoints the "
                         "host's, so stacks would go to the wrong threads. Run dwell on the host, or with --pid=host");
    CLEANUP(tracer_destroy_pointer) struct tracer *tracer = malloc(sizeof(*tracer));
    TRY_ALLOC(tracer);
    *tracer = (struct tracer){.settings = *settings, .ending = {.epoll_fd = -1, .command_fd = -1}};
    struct trace_source_settings source = {
        .request = settings->request,
        .target = settings->recording.target,
        .command_pid = (uint32_t)settings->recording.command_pid,
        .cpu_buffer_bytes = settings->cpu_buffer_bytes,
        .notes = settings->notes,
    };
    TRY(trace_source_create(&source, &tracer->source));
    TRY(settings->profiles ? create_recorder(tracer) : watch_endings(tracer));
    *ret = TAKE(tracer);
    return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
    recorder_destroy_pointer(&tracer->recorder);
    journal_destroy_pointer(&tracer->journal);
    trace_source_destroy_pointer(&tracer->source);
    batch_deinit(&tracer->no_samples);
    ending_deinit(&tracer->ending);
    free(tracer);
}

/* Tracing begins just before time 0, so that no CPU's events begin late. */
struct error *tracer_start(struct tracer *tracer)
{
    TRY(trace_source_start(tracer->source));
    if (tracer->recorder)
        return recorder_start(tracer->recorder);
    const struct recorder_settings *recording = &tracer->settings.recording;
    tracer->start_ns = trace_source_now_ns(tracer->source);
    tracer->start_unix_ns = clock_now_ns(CLOCK_REALTIME);
    struct journal_settings journal = {
        .builder = {.start_ns = tracer->start_ns, .table_bytes = PROMPT_PACE.table_bytes},
        .source = trace_source_for_journal(tracer->source),
        .fd = recording->output_fd,
        .path = recording->output_path,
        .target = buffer_string(&recording->target->description),
    };
    return journal_create(&journal, &tracer->journal);
}

static struct profile_info current_info(const struct tracer *tracer)
{
    return (struct profile_info){
        .collector = COLLECTOR_FTRACE,
        .has_times = true,
        .start_unix_ns = tracer->start_unix_ns,
        .duration_ns = trace_source_now_ns(tracer->source) - tracer->start_ns,
    };
}

static struct error *advance_alone(struct tracer *tracer, struct recorder_progress *ret)
{
    uint64_t limit_ns = tracer->settings.recording.duration_ns ? tracer->settings.recording.duration_ns : UINT64_MAX;
    uint64_t elapsed_ns = current_info(tracer).duration_ns;
    uint64_t wait_ns = MIN(limit_ns - MIN(limit_ns, elapsed_ns), BATCH_NS);
    ppoll(&(struct pollfd){tracer->ending.epoll_fd, POLLIN}, 1, &(struct timespec){.tv_nsec = (long)wait_ns}, NULL);
    ret->info = current_info(tracer);
    ret->ending = ending_check(&tracer->ending);
    if (!ret->ending && ret->info.duration_ns >= limit_ns)
        ret->ending = ENDING_TIME_IS_UP;
    return ret->ending ? NULL : journal_offer(tracer->journal, &tracer->no_samples, &ret->info);
}

struct error *tracer_advance(struct tracer *tracer, struct tracer_progress *ret)
{
    TRY(tracer->recorder ? recorder_advance(tracer->recorder, &ret->recording)
                         : advance_alone(tracer, &ret->recording));
    ret->counts = trace_source_counts(tracer->source);
    return NULL;
}

struct error *tracer_finish(struct tracer *tracer, struct tracer_progress *progress)
{
    TRY(trace_source_stop(tracer->source));
    TRY(tracer->recorder ? recorder_finish(tracer->recorder, &progress->recording)
                         : journal_finish(tracer->journal, &tracer->no_samples, &progress->recording.info));
    progress->counts = trace_source_counts(tracer->source);
    const char *schedulers = trace_source_scheduler_changes(tracer->source);
    if (schedulers)
        warnings_add(tracer->settings.recording.warnings, "the scheduler changed: %s", schedulers);
    return NULL;
}
