#include <errno.h>
#include <inttypes.h>
#include <poll.h>

#include "cli/output.h"
#include "cli/stat_options.h"
#include "cli/supervisor.h"
#include "collect/counter_witness.h"
#include "collect/tracepoints.h"
#include "record/ending.h"
#include "render/stat.h"

/* Intel keeps top-down's categories as 8-bit fractions of the slots since the last reading, so they coarsen with time.
 */
#define TOPDOWN_READING_NS SECOND_NS

/* By then a command has mostly had its first page fault, and the witness can stop adding to the cost of the others. */
#define WITNESS_NS (5 * MILLISECOND_NS)

struct session {
    const struct stat_options *options;
    struct stat_settings settings;
    struct target target;
    struct pmu_machine machine;
    struct count_plan plan;
    struct supervisor supervisor;
    struct inheritance inheritance;
    struct output output;
    struct counts counts;
    struct stat_result result;
    int status;           /* of the first run that failed */
    uint64_t failed_runs; /* by their status */
    bool is_over;         /* no further run is to begin */
};

struct run {
    struct counter_set set;
    struct counter_witness witness;
    struct ending ending;
    enum ending_cause cause;
    uint64_t start_ns, mark_ns, end_ns;
};

static void run_deinit(struct run *run)
{
    counter_set_deinit(&run->set);
    counter_witness_deinit(&run->witness);
    ending_deinit(&run->ending);
}

static struct error *write_result(struct session *session, const struct stat_result *result)
{
    CLEANUP(page_deinit) struct page page;
    page_init(&page, session->output.fd);
    bool follows_text = session->settings.interval_ns || (session->options->shared.target.command && page.columns);
    if (session->options->json) {
        stat_write_json(&page.text, result, session->settings.interval_ns);
    } else {
        if (follows_text && !result->interval_end_ns)
            page_end_line(&page);
        stat_draw(&page, result);
    }
    return output_write(&session->output, &page.text);
}

static bool counts_from_exec(const struct session *session)
{
    return session->target.is_command && !session->options->shared.delay_ns;
}

static struct error *write_interval(struct session *session, struct run *run, uint64_t now_ns)
{
    CLEANUP(counts_deinit) struct counts counts = {.covers_idle = session->counts.covers_idle};
    struct counted_period period = {now_ns - run->mark_ns, true, counter_witness_missed(&run->witness)};
    TRY(counts_add_run(&counts, &session->plan.events, &run->set, period));
    counter_set_mark(&run->set);
    run->mark_ns = now_ns;
    return write_result(session,
                        &(struct stat_result){session->result.target, &session->plan, &counts, now_ns - run->start_ns});
}

/* Returns early, with a cause, if the run ends. */
static void wait_until(struct run *run, uint64_t until_ns)
{
    for (uint64_t now_ns;
         !(run->cause = ending_check(&run->ending)) && (now_ns = clock_now_ns(CLOCK_MONOTONIC)) < until_ns;) {
        uint64_t left_ns = MIN(until_ns - now_ns, 3600 * SECOND_NS);
        struct timespec left = {(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
        ppoll(&(struct pollfd){run->ending.epoll_fd, POLLIN}, 1, &left, NULL);
    }
}

static struct error *count_to_the_end(struct session *session, struct run *run)
{
    uint64_t duration_ns = session->options->shared.duration_ns, interval_ns = session->settings.interval_ns;
    uint64_t deadline_ns = duration_ns ? run->start_ns + duration_ns : UINT64_MAX;
    uint64_t step_ns = interval_ns ? interval_ns : session->plan.topdowns.count ? TOPDOWN_READING_NS : 0;
    for (uint64_t now_ns = run->start_ns; !run->cause;) {
        uint64_t next_ns = step_ns ? now_ns + step_ns - (now_ns - run->start_ns) % step_ns : UINT64_MAX;
        wait_until(run, MIN(next_ns, deadline_ns));
        if (!run->cause && clock_now_ns(CLOCK_MONOTONIC) >= deadline_ns)
            run->cause = ENDING_TIME_IS_UP;
        if (run->cause)
            counter_set_stop(&run->set);
        run->end_ns = now_ns = clock_now_ns(CLOCK_MONOTONIC); /* after that, so no count is from outside the time */
        TRY(counter_set_read(&run->set));
        TRY(counter_witness_ask(&run->witness));
        TRY(interval_ns ? write_interval(session, run, now_ns) : NULL);
    }
    return NULL;
}

static struct error *open_run(struct session *session, struct run *run)
{
    const struct target *target = &session->target;
    struct launch *launch = &session->supervisor.launch;
    char *const *command = session->options->shared.target.command;
    TRY(command ? launch_prepare_with(launch, command, &session->inheritance) : NULL);
    TRY(ending_init(&run->ending, session->supervisor.signal_fd, launch->pid));
    bool is_watching = false;
    VECTOR_EACH(pid, &target->pids.ids) {
        CLEANUP(error_free_pointer) struct error *error = ending_watch_target(&run->ending, *pid);
        is_watching |= !error;
        if (error &&
            (error->code != ESRCH || (!is_watching && pid + 1 == target->pids.ids.items + target->pids.ids.count)))
            return TAKE(error);
    }
    struct counter_target counted = {
        .has_thread = target->is_command,
        .thread = launch->pid,
        .starts_at_exec = counts_from_exec(session),
        .processes = target->pids.ids.count ? &target->pids : NULL,
        .cgroup_fd = target->scope == SAMPLE_CGROUP ? &target->cgroup_fd : NULL,
    };
    TRY(counter_set_open(&run->set, &session->machine, &session->plan.events, &counted));
    if (run->set.may_lack_threads)
        warnings_add(&session->plan.notes, "threads kept starting while dwell attached, so some may not be counted");
    return target->is_command ? counter_witness_open(&run->witness, &session->machine, launch->pid) : NULL;
}

static struct error *count_run(struct session *session, struct run *run)
{
    uint64_t delay_ns = session->options->shared.delay_ns;
    if (delay_ns) {
        TRY(supervisor_release_command(&session->supervisor));
        wait_until(run, clock_now_ns(CLOCK_MONOTONIC) + delay_ns);
    }
    run->start_ns = run->mark_ns = run->end_ns = clock_now_ns(CLOCK_MONOTONIC);
    counter_set_start(&run->set);
    TRY(delay_ns ? NULL : supervisor_release_command(&session->supervisor));
    if (counts_from_exec(session)) {
        uint64_t duration_ns = session->options->shared.duration_ns;
        wait_until(run, run->start_ns + MIN(duration_ns ? duration_ns : WITNESS_NS, WITNESS_NS));
        TRY(run->cause ? NULL : counter_witness_ask(&run->witness));
        run->cause = ENDING_NOT_YET; /* a command's exit or a signal is found again */
    }
    return count_to_the_end(session, run);
}

static double nanoseconds_between(struct timeval from, struct timeval to)
{
    return (double)(to.tv_sec - from.tv_sec) * SECOND_NS + (double)(to.tv_usec - from.tv_usec) * MICROSECOND_NS;
}

static struct error *finish_run(struct session *session, const struct run *run)
{
    struct supervisor *supervisor = &session->supervisor;
    bool is_signalled = supervisor_is_signalled(supervisor), has_exited = run->cause == ENDING_COMMAND_EXITED;
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    int status = has_exited ? launch_wait(&supervisor->launch) : supervisor_wait(supervisor, true);
    getrusage(RUSAGE_CHILDREN, &after);
    sigprocmask(SIG_BLOCK, &supervisor->stop_signals, NULL);
    status = run->cause == ENDING_TIME_IS_UP ? STATUS_DONE : status;
    session->status = session->status ? session->status : status;
    session->is_over = is_signalled || run->cause == ENDING_TARGETS_EXITED;
    if (session->is_over && session->counts.elapsed_ns.runs)
        return NULL; /* a part of a run would spoil the mean of the whole ones */

    session->failed_runs += status != STATUS_DONE;
    if (counts_from_exec(session) && !session->options->shared.duration_ns && has_exited) {
        run_spread_add(&session->result.user_ns, nanoseconds_between(before.ru_utime, after.ru_utime));
        run_spread_add(&session->result.system_ns, nanoseconds_between(before.ru_stime, after.ru_stime));
    }
    struct counted_period period = {run->end_ns - run->start_ns, false, counter_witness_missed(&run->witness)};
    return counts_add_run(&session->counts, &session->plan.events, &run->set, period);
}

static void add_notes(struct session *session)
{
    bool lost_kernel = false;
    VECTOR_EACH(row, &session->counts.rows)
        lost_kernel |= row->lost_kernel;
    if (lost_kernel)
        warnings_add(&session->plan.notes, "without sudo, what happens in the kernel is not counted%s",
                     session->settings.request.event_list_count ? "" : ", such as context switches and migrations");
    uint64_t runs = session->counts.elapsed_ns.runs;
    if (runs < session->settings.runs)
        warnings_add(&session->plan.notes, "stopped early, with %" PRIu64 " of %" PRIu64 " runs", runs,
                     session->settings.runs);
    if (session->failed_runs && runs > 1)
        warnings_add(&session->plan.notes,
                     "the command failed in %" PRIu64 " of %" PRIu64 " runs, first with status %d",
                     session->failed_runs, runs, session->status);
}

static struct error *count(struct session *session)
{
    const struct stat_options *options = session->options;
    inheritance_save(&session->inheritance);
    TRY(supervisor_catch_signals(&session->supervisor));
    TRY(output_open(&session->output, options->shared.output, false));

    while (session->counts.elapsed_ns.runs < session->settings.runs && !session->is_over) {
        CLEANUP(run_deinit) struct run run = {.ending = {.epoll_fd = -1, .command_fd = -1}};
        TRY(open_run(session, &run));
        TRY(count_run(session, &run));
        TRY(finish_run(session, &run));
    }
    add_notes(session);
    supervisor_release_signals(&session->supervisor); /* the output may stall */
    TRY(write_result(session, &session->result));
    for (size_t i = 0; i < session->plan.notes.count; i++)
        command_note("%s", session->plan.notes.messages[i]);
    return output_commit(&session->output);
}

static void session_deinit(struct session *session)
{
    counts_deinit(&session->counts);
    output_deinit(&session->output);
    count_plan_deinit(&session->plan);
    pmu_machine_deinit(&session->machine);
    target_deinit(&session->target);
    close_descriptor(&session->supervisor.signal_fd);
}

static int run_stat(void *settings, size_t operand_count, char **operands)
{
    CLEANUP(session_deinit)
    struct session session = {
        .options = settings,
        .target.cgroup_fd = -1,
        .machine.find_tracepoints = tracepoints_find,
        .supervisor = supervisor_of(operand_count),
    };
    struct error *error = stat_options_apply(settings, operands, &session.target, &session.settings);
    error = error ? error : count_plan_init(&session.plan, &session.machine, &session.settings.request);
    if (error)
        return command_fail(error);
    session.counts.covers_idle = session.settings.request.is_whole_machine;
    session.result = (struct stat_result){buffer_string(&session.target.description), &session.plan, &session.counts};
    error = count(&session);
    if (!error)
        return session.status;
    bool has_failed = output_status(error);
    int status = supervisor_wait(&session.supervisor, false); /* a command that has started runs on unharmed */
    return has_failed ? session.supervisor.failure_status : session.status ? session.status : status;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events, with top-down analysis where the CPU offers it",
    .usage = "[OPTION...] [--] COMMAND... | -p PID | --name RE | --cgroup PATH | -a",
    .examples = "  dwell stat -- ./program                            the usual events, and what holds the CPU up\n"
                "  dwell stat -r 10 -e cycles,instructions ./program  ten runs, with their spread\n"
                "  dwell stat -p 1234 -I 1s                           a running process, each second\n"
                "  sudo dwell stat -a -d 5s -e 'sched:*' --json       tracepoints on the whole machine\n",
    .groups = stat_option_groups,
    .settings_bytes = sizeof(struct stat_options),
    .launches = true,
    .run = run_stat,
};
