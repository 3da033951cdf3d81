#include "record/recorder.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/admissions.h"
#include "record/choice.h"
#include "record/hit_scale.h"
#include "record/resolver.h"

#define BATCH_BYTES (4 * MIB) /* a batch this large goes early */

/* News wakes the recorder at once, but while it keeps coming, dealing with it in ever longer rounds costs much less. */
#define SHORTEST_ROUND_NS (4 * MILLISECOND_NS)
#define LONGEST_ROUND_NS (50 * MILLISECOND_NS)

#define LAST_SURVEYS 3 /* a lock's owner counts only once it has been seen that often */
#define SURVEY_PATIENCE_NS (2 * SECOND_NS)
#define SURVEY_POLL_NS (200 * MICROSECOND_NS)

enum {
    MISSES_BETWEEN_PAGE_CHECKS = 128
};

/* This thread needs little time, but needs it promptly: while it waits for a CPU, the misses go on. */
#define READER_NICENESS (-10)

struct recorder {
    struct recorder_settings settings;
    struct pace pace;
    struct target chosen; /* stands in for a target, with a chooser */
    struct admissions admissions;
    struct collector_choice choice;
    struct collector *collector;
    struct resolver *resolver;
    struct journal *journal;
    struct ending ending;
    struct warnings advice; /* the runtimes', kept until the journal's thread has done with the settings' warnings */

    uint64_t start_ns, stop_ns, next_sweep_ns, next_survey_ns;
    uint64_t last_life_ns; /* when a survey last saw a thread */
    int64_t unix_offset_ns;
    bool sampling, busy;
    uint64_t round_ns; /* 0 while there is no news */
    uint64_t misses_at_page_check, file_bytes_at_release;
    uint32_t exiting_pid;
};

static bool is_continuous(const struct recorder *recorder)
{
    return recorder->settings.chooser.choose;
}

static struct error *follow(struct recorder *recorder, uint32_t pid)
{
    TRY(ending_watch_target(&recorder->ending, pid));
    struct error *error = collector_follow(recorder->collector, pid);
    if (error && (error->code == EACCES || error->code == EPERM))
        return error_wrap(error, "cannot attach to pid %u without sudo, as it is not yours or forbids it", pid);
    TRY(error_wrap(error, "cannot attach to pid %u", pid));
    return resolver_follow(recorder->resolver, pid, recorder->settings.target->is_command);
}

/* A process that a name picked out may end before it is followed, and that is no error. */
static struct error *follow_if_alive(struct recorder *recorder, uint32_t pid)
{
    struct error *error = follow(recorder, pid);
    if (!error || (error->code != ESRCH && error->code != ENOENT))
        return error;
    error_free(error);
    return NULL;
}

static struct error *follow_targets(struct recorder *recorder)
{
    const struct target *target = recorder->settings.target;
    if (target->is_command)
        return follow(recorder, (uint32_t)recorder->settings.command_pid);
    VECTOR_EACH(pid, &target->pids.ids)
        TRY(target->name && target->pids.ids.count > 1 ? follow_if_alive(recorder, *pid) : follow(recorder, *pid));
    return NULL;
}

static struct error *create_resolver(struct recorder *recorder)
{
    struct bpf_sampler *sampler = collector_bpf_sampler(recorder->collector);
    long long frame_limit = file_read_integer("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    recorder->unix_offset_ns = (int64_t)(clock_now_ns(CLOCK_REALTIME) - collector_now_ns(recorder->collector));
    struct resolver_settings settings = {
        .scope = recorder->settings.target->scope,
        .continuous = is_continuous(recorder),
        .cache = sampler ? bpf_sampler_rule_cache(sampler) : NULL,
        .sampler = sampler,
        .hook_cache = collector_hook_cache(recorder->collector),
        .python_directory = collector_python_directory(recorder->collector),
        .added_options = recorder->settings.added_options,
        .may_revise = !recorder->settings.consumer.take,
        .search = recorder->settings.search,
        .kernel_frame_limit = (size_t)MIN(frame_limit, MAX_KERNEL_FRAMES),
        .unix_offset_ns = recorder->unix_offset_ns,
        .blocks = recorder->settings.heap,
        .alloc_interval_bytes = recorder->settings.alloc_interval_bytes,
    };
    return resolver_create(&settings, &recorder->resolver);
}

struct error *recorder_create(const struct recorder_settings *settings, struct recorder **ret)
{
    CLEANUP(recorder_destroy_pointer) struct recorder *recorder = calloc(1, sizeof(*recorder));
    TRY_ALLOC(recorder);
    recorder->settings = *settings;
    recorder->pace = is_continuous(recorder) ? pace_for_period(settings->period_ns) : PROMPT_PACE;
    if (is_continuous(recorder)) {
        recorder->chosen = (struct target){.scope = SAMPLE_FOLLOWED, .cgroup_fd = -1};
        recorder->settings.target = &recorder->chosen;
        recorder->settings.collector = COLLECTOR_BPF;
        settings = &recorder->settings;
    }
    TRY(ending_init(&recorder->ending, settings->signal_fd, settings->command_pid));

    recorder->choice.settings = (struct collector_settings){
        .kind = settings->collector,
        .scope = settings->target->scope,
        .cgroup_fd = settings->target->cgroup_fd,
        .launched_pid = settings->target->is_command ? (uint32_t)settings->command_pid : 0,
        .period_ns = SECOND_NS / settings->frequency_hz,
        .waits = settings->waits,
        .syscalls = settings->syscalls,
        .syscalls_later = settings->syscalls_later,
        .without_cpu = settings->without_cpu,
        .hits = settings->hits,
        .heap = settings->heap,
        .channel = settings->channel,
        .alloc_interval_bytes = settings->alloc_interval_bytes,
        .probed_program = settings->probed_program,
        .search = settings->search,
        .continuous = is_continuous(recorder),
        .always_copy = settings->check_walks,
    };
    recorder->choice.is_command = settings->target->is_command || settings->target_consents;
    TRY(choose_collector(&recorder->choice, &recorder->collector));
    recorder->settings.waits = recorder->choice.settings.waits;
    TRY(create_resolver(recorder));
    TRY(follow_targets(recorder));
    *ret = TAKE(recorder);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    journal_destroy_pointer(&recorder->journal);
    resolver_destroy_pointer(&recorder->resolver);
    collector_destroy_pointer(&recorder->collector);
    admissions_deinit(&recorder->admissions);
    ending_deinit(&recorder->ending);
    warnings_deinit(&recorder->advice);
    free(recorder);
}

const char *recorder_advice(const struct recorder *recorder)
{
    return recorder->choice.advice;
}

struct pace recorder_pace(const struct recorder *recorder)
{
    return recorder->pace;
}

uint64_t recorder_kernel_bytes(const struct recorder *recorder)
{
    return collector_kernel_bytes(recorder->collector);
}

struct error *recorder_choose_again(struct recorder *recorder)
{
    return admissions_review(&recorder->admissions, collector_now_ns(recorder->collector));
}

static struct error *start_admissions(struct recorder *recorder)
{
    recorder->admissions = (struct admissions){
        .chooser = recorder->settings.chooser,
        .followed = bpf_sampler_control(collector_bpf_sampler(recorder->collector))->followed,
        .start_ns = recorder->start_ns,
    };
    return admissions_review(&recorder->admissions, recorder->start_ns);
}

static void start_sampling_if_due(struct recorder *recorder, uint64_t now_ns)
{
    if (!recorder->sampling && now_ns >= recorder->start_ns) {
        collector_enable(recorder->collector, true);
        recorder->sampling = true;
    }
}

struct error *recorder_start(struct recorder *recorder)
{
    const struct recorder_settings *settings = &recorder->settings;
    uint64_t now_ns = collector_now_ns(recorder->collector);
    recorder->start_ns = now_ns + settings->delay_ns;
    recorder->stop_ns = settings->duration_ns ? recorder->start_ns + settings->duration_ns : UINT64_MAX;
    recorder->next_sweep_ns = now_ns + SECOND_NS;
    recorder->next_survey_ns = recorder->start_ns + SURVEYED_WAIT_NS;
    resolver_bound_waits(recorder->resolver, recorder->start_ns, 0);
    resolver_start_heap(recorder->resolver, recorder->start_ns);
    recorder->file_bytes_at_release = proc_own_file_bytes();
    struct journal_settings journal = {
        .builder = {.start_ns = recorder->start_ns,
                    .period_ns = settings->without_cpu ? 0 : recorder->choice.settings.period_ns,
                    .waits = settings->waits,
                    .blames_holders = collector_bpf_sampler(recorder->collector) && !is_continuous(recorder),
                    .blocks = settings->heap,
                    .hits = settings->hits,
                    .sampler = collector_bpf_sampler(recorder->collector),
                    .warnings = settings->warnings,
                    .schedule = settings->schedule,
                    .table_bytes = recorder->pace.table_bytes,
                    .dwarf_budget_bytes = settings->dwarf_budget_bytes,
                    .without_revisions = settings->consumer.take},
        .files = settings->files,
        .consumer = settings->consumer,
        .source = settings->source,
        .fd = settings->output_fd,
        .path = settings->output_path,
        .target = buffer_string(&settings->target->description),
    };
    TRY(journal_create(&journal, &recorder->journal));
    for (size_t i = 0; i < settings->hits.notes.count; i++)
        journal_advise(recorder->journal, settings->hits.notes.messages[i]);
    TRY(is_continuous(recorder) ? start_admissions(recorder) : NULL);
    if (getpriority(PRIO_PROCESS, 0) == 0) /* unless the user has chosen */
        setpriority(PRIO_PROCESS, 0, READER_NICENESS);
    start_sampling_if_due(recorder, now_ns);
    return NULL;
}

struct error *recorder_trace_syscalls(struct recorder *recorder)
{
    if (!recorder->settings.syscalls)
        TRY(collector_trace_syscalls(recorder->collector));
    recorder->settings.syscalls = true;
    return NULL;
}

static struct error *handle_chosen_event(struct recorder *recorder, const struct event *event)
{
    bool passes;
    TRY(admissions_filter(&recorder->admissions, event, &passes));
    return passes ? resolver_handle(recorder->resolver, event) : NULL;
}

static struct error *handle_event(void *context, const struct event *event)
{
    struct recorder *recorder = context;
    if (event->kind == EVENT_ALIVE && !event->life.ended)
        recorder->last_life_ns = event->time_ns;
    if (is_continuous(recorder))
        return handle_chosen_event(recorder, event);

    recorder->busy |= !event_is_sample(event) && event->kind != EVENT_TALLY;
    bool takes_name = (event->kind == EVENT_EXEC || event->kind == EVENT_RENAME) && event->tid == event->pid;
    if (takes_name && !resolver_follows(recorder->resolver, event->pid) &&
        target_matches(recorder->settings.target, event->pid, event->name))
        TRY(follow_if_alive(recorder, event->pid));

    /* A process that joins by name may have had children before the kernel knew of it. */
    bool is_new_process = event->kind == EVENT_FORK && event->tid == event->pid;
    if (is_new_process && recorder->settings.target->name && collector_bpf_sampler(recorder->collector) &&
        resolver_follows(recorder->resolver, event->parent.pid))
        TRY(collector_follow(recorder->collector, event->pid));
    return resolver_handle(recorder->resolver, event);
}

static void limit_file_pages(struct recorder *recorder)
{
    recorder->misses_at_page_check = resolver_counts(recorder->resolver).misses;
    if (proc_own_file_bytes() > recorder->file_bytes_at_release + recorder->pace.file_pages_bytes) {
        resolver_release_pages(recorder->resolver);
        recorder->file_bytes_at_release = proc_own_file_bytes();
    }
}

static struct error *run_round(struct recorder *recorder)
{
    uint64_t misses = resolver_counts(recorder->resolver).misses;
    recorder->busy = recorder->admissions.has_refused = false;
    TRY(collector_drain(recorder->collector, handle_event, recorder));
    uint64_t misses_now = resolver_counts(recorder->resolver).misses;
    recorder->busy |= misses_now != misses && !is_continuous(recorder);
    recorder->round_ns = recorder->busy ? MIN(recorder->round_ns * 5 / 4 + SHORTEST_ROUND_NS, LONGEST_ROUND_NS) : 0;
    if (misses_now - recorder->misses_at_page_check >= MISSES_BETWEEN_PAGE_CHECKS)
        limit_file_pages(recorder);
    return NULL;
}

static void pass_advice_on(struct recorder *recorder, const struct warnings *advice)
{
    for (size_t i = 0; i < advice->count; i++) {
        journal_advise(recorder->journal, advice->messages[i]);
        warnings_add(&recorder->advice, "%s", advice->messages[i]);
    }
}

static void gather_advice(struct recorder *recorder)
{
    CLEANUP(warnings_deinit) struct warnings advice = {0};
    resolver_take_advice(recorder->resolver, &advice);
    pass_advice_on(recorder, &advice);
}

static struct error *read_hit_times(struct recorder *recorder)
{
    struct batch *batch = resolver_batch(recorder->resolver);
    if (!event_list_has(&recorder->settings.hits, listed_event_is_hardware))
        return NULL;
    batch->hit_times.count = 0;
    TRY_ALLOC(VECTOR_RESERVE(&batch->hit_times, recorder->settings.hits.events.count));
    batch->hit_times.count = recorder->settings.hits.events.count;
    collector_read_hit_times(recorder->collector, batch->hit_times.items);
    return NULL;
}

static struct error *finish_hit_times(struct recorder *recorder)
{
    TRY(read_hit_times(recorder));
    const struct batch *batch = resolver_batch(recorder->resolver);
    CLEANUP(warnings_deinit) struct warnings advice = {0};
    hit_times_warn(&recorder->settings.hits, batch->hit_times.items, batch->hit_times.count, &advice);
    pass_advice_on(recorder, &advice);
    return NULL;
}

static struct profile_info current_info(struct recorder *recorder, uint64_t now_ns)
{
    struct collector_losses losses = collector_losses(recorder->collector);
    struct resolver_counts counts = resolver_counts(recorder->resolver);
    return (struct profile_info){
        .collector = recorder->choice.settings.kind,
        .has_times = true,
        .user_only = recorder->choice.settings.user_only,
        .has_waits = recorder->settings.waits,
        .has_syscalls = recorder->settings.syscalls,
        .has_blocks = recorder->settings.heap,
        .alloc_interval_bytes = recorder->settings.heap ? recorder->settings.alloc_interval_bytes : 0,
        .frequency_hz = recorder->settings.without_cpu ? 0 : recorder->settings.frequency_hz,
        .start_unix_ns = recorder->start_ns + (uint64_t)recorder->unix_offset_ns,
        .duration_ns = now_ns - MIN(now_ns, recorder->start_ns),
        .counters =
            {
                [COUNTER_LOST_SAMPLES] = losses.samples + counts.dropped_samples + recorder->admissions.lost_samples,
                [COUNTER_LOST_EVENTS] = losses.events,
                [COUNTER_THROTTLES] = losses.throttles,
                [COUNTER_WALKS_COMPARED] = counts.walks_compared,
                [COUNTER_WALKS_DIFFERED] = counts.walks_differed,
                [COUNTER_LOST_WAIT_NS] = losses.wait_ns + counts.dropped_wait_ns,
                [COUNTER_LOST_THREADS] = losses.threads,
                [COUNTER_LOST_TALLIES] = losses.tallies + counts.dropped_tallies,
                [COUNTER_LOST_BLOCKS] = losses.blocks + counts.dropped_blocks,
                [COUNTER_LOST_FREES] = losses.frees,
                [COUNTER_THINNED_BLOCKS] = losses.thinned_blocks,
                [COUNTER_UNHOOKED_PROGRAMS] = counts.unhooked_programs,
            },
    };
}

/* Runs rounds until a batch is due or the recording ends. */
static struct error *fill_batch(struct recorder *recorder, enum ending_cause *ending_ret)
{
    uint64_t now_ns = collector_now_ns(recorder->collector);
    /* Tallies have no times, so a batch ends with a period. */
    uint64_t elapsed_ns = now_ns - MIN(now_ns, recorder->start_ns);
    uint64_t left_ns = schedule_next_end(&recorder->settings.schedule, elapsed_ns) - elapsed_ns;
    uint64_t due_ns = now_ns + MIN(left_ns, recorder->pace.batch_ns);
    do {
        uint64_t wake_ns = MIN(due_ns, recorder->sampling ? recorder->stop_ns : recorder->start_ns);
        if (recorder->busy)
            wake_ns = MIN(wake_ns, now_ns + recorder->round_ns);
        if (recorder->admissions.has_refused)
            wake_ns = now_ns;
        bool may_end = collector_wait(recorder->collector, recorder->ending.epoll_fd, wake_ns - MIN(wake_ns, now_ns),
                                      !recorder->busy && !is_continuous(recorder));

        *ending_ret = may_end ? ending_check(&recorder->ending) : ENDING_NOT_YET;
        if (!*ending_ret && collector_now_ns(recorder->collector) >= recorder->stop_ns)
            *ending_ret = ENDING_TIME_IS_UP;
        if (*ending_ret)
            return NULL;
        TRY(run_round(recorder));
        now_ns = collector_now_ns(recorder->collector);
        start_sampling_if_due(recorder, now_ns);
    } while (now_ns < due_ns && batch_bytes(resolver_batch(recorder->resolver)) < BATCH_BYTES);
    return NULL;
}

static struct error *flush_heap(struct recorder *recorder, uint64_t now_ns, struct heap_totals *ret)
{
    bool must_be_exact = recorder->settings.heap && !recorder->settings.alloc_interval_bytes;
    if (must_be_exact && batch_bytes(resolver_batch(recorder->resolver)) >= BATCH_BYTES)
        journal_await(recorder->journal); /* it has turned the last offer down, and the hook can wait too */
    *ret = resolver_heap_totals(recorder->resolver);
    return resolver_flush_heap(recorder->resolver, now_ns);
}

/* Gives up on a survey that has stopped making progress, as it does on a target that holds its own memory locked. */
static struct error *await_survey(struct recorder *recorder)
{
    uint64_t began_ns = collector_now_ns(recorder->collector);
    for (bool surveying = true; surveying;) {
        surveying = collector_is_surveying(recorder->collector) &&
                    collector_now_ns(recorder->collector) < MAX(began_ns, recorder->last_life_ns) + SURVEY_PATIENCE_NS;
        if (surveying)
            collector_wait(recorder->collector, -1, SURVEY_POLL_NS, false);
        TRY(run_round(recorder));
    }
    return NULL;
}

struct error *recorder_advance(struct recorder *recorder, struct recorder_progress *ret)
{
    TRY(fill_batch(recorder, &ret->ending));
    if (ret->ending)
        return NULL;
    /* A period is sent for good on the strength of a survey's being whole by the batch after its start. */
    TRY(is_continuous(recorder) && collector_is_surveying(recorder->collector) ? await_survey(recorder) : NULL);
    uint64_t now_ns = collector_now_ns(recorder->collector);
    if (now_ns >= recorder->next_sweep_ns) {
        recorder->next_sweep_ns = now_ns + SECOND_NS - PROMPT_PACE.batch_ns / 2;
        TRY(admissions_sweep(&recorder->admissions, now_ns));
        TRY(resolver_sweep(recorder->resolver, now_ns));
        limit_file_pages(recorder);
        gather_advice(recorder);
    }
    if (now_ns >= recorder->next_survey_ns) {
        recorder->next_survey_ns = now_ns + recorder->pace.survey_ns - recorder->pace.batch_ns / 2;
        collector_begin_survey(recorder->collector, SURVEYED_WAIT_NS);
    }
    TRY(flush_heap(recorder, now_ns, &ret->heap));
    TRY(read_hit_times(recorder));
    ret->info = current_info(recorder, now_ns);
    ret->has_hits = recorder->settings.hits.events.count;
    ret->samples = journal_counts(recorder->journal);
    return journal_offer(recorder->journal, resolver_batch(recorder->resolver), &ret->info);
}

/* The threads that are still waiting at the end are often the ones that the user is looking for. */
static struct error *finish_waits(struct recorder *recorder, uint64_t end_ns)
{
    resolver_bound_waits(recorder->resolver, recorder->start_ns, end_ns);
    TRY(await_survey(recorder));
    for (int i = 0; i < LAST_SURVEYS && !collector_is_surveying(recorder->collector); i++) {
        collector_begin_survey(recorder->collector, 0);
        TRY(await_survey(recorder));
        if (recorder->last_life_ns < end_ns)
            break; /* no thread is left */
    }
    return NULL;
}

void recorder_expect_exit(struct recorder *recorder, uint32_t pid)
{
    recorder->exiting_pid = pid;
}

struct error *recorder_finish(struct recorder *recorder, struct recorder_progress *progress)
{
    collector_enable(recorder->collector, false);
    uint64_t end_ns = collector_now_ns(recorder->collector);
    TRY(recorder->settings.waits && recorder->sampling ? finish_waits(recorder, end_ns) : run_round(recorder));
    TRY(recorder->exiting_pid ? resolver_end_heap(recorder->resolver, recorder->exiting_pid, end_ns, FATE_ORPHANED)
                              : NULL);
    TRY(flush_heap(recorder, end_ns, &progress->heap));
    resolver_warn_of_absentees(recorder->resolver, end_ns, recorder->settings.warnings);
    resolver_settle_names(recorder->resolver);
    gather_advice(recorder);
    TRY(finish_hit_times(recorder));
    progress->info = current_info(recorder, end_ns);
    TRY(journal_finish(recorder->journal, resolver_batch(recorder->resolver), &progress->info));
    progress->has_hits = recorder->settings.hits.events.count;
    progress->samples = journal_counts(recorder->journal);
    for (size_t i = 0; recorder->settings.warnings && i < recorder->advice.count; i++)
        warnings_add(recorder->settings.warnings, "%s", recorder->advice.messages[i]);
    CLEANUP(error_free_pointer) struct error *problem = collector_take_heap_problem(recorder->collector);
    if (problem && recorder->settings.warnings)
        warnings_add(recorder->settings.warnings, "some allocations were not seen: %s", problem->message);
    return NULL;
}
