#include "service/agent/agent.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "service/agent/recording.h"
#include "service/exposition.h"

#define NEVER UINT64_MAX
#define PARTING_PATIENCE_NS (2 * SECOND_NS) /* for the last pushes */
#define FIRST_RESTART_DELAY_NS SECOND_NS
#define LONGEST_RESTART_DELAY_NS (60 * SECOND_NS)

struct agent {
    struct agent_settings settings;
    int bell_fd; /* readable when a reload has been asked for */

    pthread_mutex_t lock; /* for all that follows; agent_run() holds it except while it sleeps */
    struct config *config;
    struct recording *recording; /* NULL after a failure */
    struct outlets outlets;
    struct accounts accounts;
    struct troubles troubles;
    uint64_t started_ns, restart_ns, restart_delay_ns;
    uint64_t reloads, failed_reloads;
    bool last_reload_failed, has_stopped;

    pthread_cond_t answered;
    bool is_asked_to_reload;
    struct error *answer;
};

static void tell(struct agent *agent, const char *line)
{
    agent->settings.note(agent->settings.context, line);
}

static void put_up_with(struct agent *agent, enum trouble_kind kind, struct error *error)
{
    troubles_add(&agent->troubles, kind, error, clock_now_ns(CLOCK_MONOTONIC));
}

/* The caller destroys `*ret` even on failure. */
static struct error *load(struct agent *agent, struct config **ret)
{
    TRY(agent->settings.load(agent->settings.context, ret));
    return outlets_tell_apart(*ret);
}

static struct error *prepare_recording(struct agent *agent, struct config *config, struct recording **ret)
{
    struct recording_settings settings = {
        .search = agent->settings.search,
        .dwarf_budget_bytes = agent->settings.dwarf_budget_bytes,
        .outlets = &agent->outlets,
        .accounts = &agent->accounts,
        .troubles = &agent->troubles,
    };
    return recording_create(config, &settings, ret);
}

static void adopt_recording(struct agent *agent, struct recording *started)
{
    agent->recording = started;
    agent->started_ns = clock_now_ns(CLOCK_MONOTONIC);
    agent->restart_ns = NEVER;
}

/* Takes over `prepared`. */
static struct error *start_recording(struct agent *agent, struct recording *prepared)
{
    CLEANUP(recording_destroy_pointer) struct recording *recording = prepared;
    TRY(recording_start(recording));
    adopt_recording(agent, TAKE(recording));
    return NULL;
}

static void end_recording(struct agent *agent)
{
    if (!agent->recording)
        return;
    recording_stop(agent->recording);
    recording_send_all(agent->recording);
    recording_destroy(TAKE(agent->recording));
}

struct error *agent_create(const struct agent_settings *settings, struct agent **ret)
{
    CLEANUP(agent_destroy_pointer) struct agent *agent = malloc(sizeof(*agent));
    TRY_ALLOC(agent);
    *agent = (struct agent){
        .settings = *settings,
        .bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .outlets.settings = {.storage_path = settings->storage_path,
                             .max_spool_bytes = settings->max_spool_bytes,
                             .note = settings->note,
                             .context = settings->context},
        .troubles = {settings->note, settings->context},
        .answered = PTHREAD_COND_INITIALIZER,
    };
    if (agent->bell_fd < 0)
        return error_system(errno, "eventfd");
    TRY(load(agent, &agent->config));
    CLEANUP(recording_destroy_pointer) struct recording *recording = NULL;
    TRY(prepare_recording(agent, agent->config, &recording));
    TRY(outlets_arrange(&agent->outlets, agent->config));
    if (*recording_advice(recording))
        tell(agent, recording_advice(recording));
    TRY(start_recording(agent, TAKE(recording)));
    *ret = TAKE(agent);
    return NULL;
}

void agent_destroy(struct agent *agent)
{
    recording_destroy_pointer(&agent->recording);
    outlets_deinit(&agent->outlets);
    accounts_deinit(&agent->accounts);
    config_destroy_pointer(&agent->config);
    close_descriptor(&agent->bell_fd);
    free(agent);
}

static void plan_restart(struct agent *agent)
{
    agent->restart_delay_ns = MIN(MAX(2 * agent->restart_delay_ns, FIRST_RESTART_DELAY_NS), LONGEST_RESTART_DELAY_NS);
    agent->restart_ns = clock_now_ns(CLOCK_MONOTONIC) + agent->restart_delay_ns;
}

/* After a failure of the recording, or of an attempt to start it. */
static void restart(struct agent *agent)
{
    struct recording *recording = NULL;
    struct error *error = prepare_recording(agent, agent->config, &recording);
    if (!error)
        error = start_recording(agent, recording);
    if (error)
        plan_restart(agent);
    else if (!agent->troubles.kinds[TROUBLE_RECORDING].untold) /* so that this is as rare as word of the failure */
        tell(agent, "the recording has started again");
    put_up_with(agent, TROUBLE_RECORDING, error);
}

static struct error *change_in_place(struct agent *agent, struct config *config)
{
    recording_send_all(agent->recording);
    TRY(outlets_arrange(&agent->outlets, config));
    recording_use(agent->recording, config);
    return NULL;
}

/* The old recording goes on while the kernel verifies the new one, and its last period goes to the old endpoints. */
static struct error *change_recording(struct agent *agent, struct config *config)
{
    CLEANUP(recording_destroy_pointer) struct recording *recording = NULL;
    TRY(prepare_recording(agent, config, &recording));
    if (agent->recording)
        recording_stop(agent->recording);
    struct error *error = recording_start(recording);
    end_recording(agent);
    agent->restart_ns = 0; /* under the old configuration, should what follows fail */
    TRY(error);
    TRY(outlets_arrange(&agent->outlets, config));
    adopt_recording(agent, TAKE(recording));
    return NULL;
}

static struct error *try_reload(struct agent *agent)
{
    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    TRY(load(agent, &config));
    bool can_go_on = agent->recording && recording_suits(agent->recording, config);
    struct error *error = can_go_on ? change_in_place(agent, config) : change_recording(agent, config);
    if (error) {
        put_up_with(agent, TROUBLE_PROFILES, outlets_arrange(&agent->outlets, agent->config));
        return error;
    }
    config_destroy(agent->config);
    agent->config = TAKE(config);
    return NULL;
}

/* Tells the outcome, and returns it too. */
static struct error *reload(struct agent *agent)
{
    struct error *error = error_wrap(try_reload(agent), "the reload failed, so the old configuration stays");
    agent->last_reload_failed = error;
    ++*(error ? &agent->failed_reloads : &agent->reloads);
    tell(agent, error ? error->message : "reloaded the configuration");
    return error;
}

static void attend(struct agent *agent)
{
    if (agent->is_asked_to_reload) {
        agent->answer = reload(agent);
        agent->is_asked_to_reload = false;
        pthread_cond_broadcast(&agent->answered);
    }
    if (clock_now_ns(CLOCK_MONOTONIC) >= agent->restart_ns)
        restart(agent);
    if (!agent->recording)
        return;
    recording_attend(agent->recording);
    if (recording_has_ended(agent->recording)) {
        end_recording(agent);
        if (clock_now_ns(CLOCK_MONOTONIC) - agent->started_ns > LONGEST_RESTART_DELAY_NS)
            agent->restart_delay_ns = 0;
        plan_restart(agent);
    }
}

/* Until there may be something to do. Returns the signal that has come, or 0. */
static uint32_t sleep_unlocked(struct agent *agent)
{
    int news_fd = -1;
    uint64_t wake_ns = agent->recording ? recording_next_ns(agent->recording, &news_fd) : agent->restart_ns;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), left_ns = wake_ns - MIN(wake_ns, now_ns);
    struct timespec left = {(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
    struct pollfd fds[] = {{agent->settings.signal_fd, POLLIN}, {agent->bell_fd, POLLIN}, {news_fd, POLLIN}};
    pthread_mutex_unlock(&agent->lock);
    ppoll(fds, ARRAY_SIZE(fds), &left, NULL);
    pthread_mutex_lock(&agent->lock);

    if (fds[1].revents)
        eventfd_read(agent->bell_fd, &(eventfd_t){0});
    struct signalfd_siginfo taken;
    return fds[0].revents && read(fds[0].fd, &taken, sizeof(taken)) == sizeof(taken) ? taken.ssi_signo : 0;
}

void agent_run(struct agent *agent)
{
    pthread_mutex_lock(&agent->lock);
    for (uint32_t number = 0; !number || number == SIGHUP; number = sleep_unlocked(agent)) {
        if (number)
            error_free(reload(agent));
        attend(agent);
    }
    end_recording(agent);
    outlets_stop(&agent->outlets, PARTING_PATIENCE_NS);
    agent->has_stopped = true;
    pthread_cond_broadcast(&agent->answered);
    pthread_mutex_unlock(&agent->lock);
}

struct error *agent_ask_reload(struct agent *agent)
{
    pthread_mutex_lock(&agent->lock);
    agent->is_asked_to_reload = true;
    eventfd_write(agent->bell_fd, 1);
    while (agent->is_asked_to_reload && !agent->has_stopped)
        pthread_cond_wait(&agent->answered, &agent->lock);
    struct error *error = agent->is_asked_to_reload ? error_new("the agent is stopping") : TAKE(agent->answer);
    pthread_mutex_unlock(&agent->lock);
    return error;
}

bool agent_is_ready(struct agent *agent)
{
    pthread_mutex_lock(&agent->lock);
    bool is_ready = !agent->has_stopped && agent->recording;
    pthread_mutex_unlock(&agent->lock);
    return is_ready;
}

static void expose_reloads(const struct agent *agent, struct buffer *page)
{
    const char *name = "dwell_agent_reloads_total";
    exposition_declare(page, name, EXPOSED_COUNTER, "Reloads of the configuration.");
    exposition_add(page, name, (const char *const[]){"result", "success", NULL}, (double)agent->reloads);
    exposition_add(page, name, (const char *const[]){"result", "failure", NULL}, (double)agent->failed_reloads);
    exposition_add_single(page, "dwell_agent_last_reload_successful", EXPOSED_GAUGE,
                          "0 while an older configuration is in use than was last asked for.",
                          !agent->last_reload_failed);
}

void agent_expose(struct agent *agent, struct buffer *page)
{
    pthread_mutex_lock(&agent->lock);
    exposition_add_single(page, "dwell_agent_recording", EXPOSED_GAUGE, "1 while samples are being taken.",
                          agent->recording != NULL);
    if (agent->recording)
        recording_expose(agent->recording, page);
    accounts_expose(&agent->accounts, page);
    outlets_expose(&agent->outlets, page);
    troubles_expose(&agent->troubles, page);
    expose_reloads(agent, page);
    pthread_mutex_unlock(&agent->lock);
    exposition_add_process(page);
}
