#include "service/push/sender.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "service/push/parcel.h"
#include "service/push/reporter.h"
#include "service/push/schedule.h"
#include "service/push/spool_folder.h"

#define SWEEP_INTERVAL_NS (3600 * SECOND_NS)
#define ABANDONED_AGE_NS (24 * SWEEP_INTERVAL_NS)

struct sender {
    struct endpoint endpoint;
    char *storage_path;
    struct client *client;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex; /* for all that follows. It is not held during a request. */
    pthread_cond_t changed;
    struct spool *spool;
    struct schedule schedule;
    struct reporter reporter;
    struct sender_state counts;
    uint64_t next_sweep_ns;
    bool is_draining; /* the thread ends when it would have to wait */
    bool has_ended;
};

static void wait_until(struct sender *sender, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / SECOND_NS), (long)(deadline_ns % SECOND_NS)};
    pthread_cond_clockwait(&sender->changed, &sender->mutex, CLOCK_MONOTONIC, &deadline);
}

static void settle(struct sender *sender, struct attempt attempt, enum verdict verdict, uint64_t retry_after_ns,
                   size_t bytes, const char *cause)
{
    struct sender_state *counts = &sender->counts;
    bool is_done = schedule_settle(&sender->schedule, attempt, verdict, retry_after_ns, clock_now_ns(CLOCK_MONOTONIC));
    bool is_counted = is_done && spool_remove(sender->spool, attempt.ticket); /* or it already is, as dropped */
    if (verdict == VERDICT_ACCEPTED) {
        counts->sent_profiles += is_counted;
        counts->sent_bytes += bytes;
        counts->last_success_unix_ns = clock_now_ns(CLOCK_REALTIME);
        reporter_accepted(&sender->reporter);
        return;
    }
    counts->failed_tries++;
    counts->refused_profiles += is_counted;
    if (is_done)
        reporter_refused(&sender->reporter, cause);
    else if (sender->schedule.streak > (verdict == VERDICT_RETRY) || attempt.failures == 1)
        reporter_failing(&sender->reporter, verdict, cause);
}

static void push(struct sender *sender, struct attempt attempt)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    CLEANUP(error_free_pointer) struct error *failure = spool_read(sender->spool, attempt.ticket, &body);
    if (failure) {
        if (failure->code != ESTALE)
            settle(sender, attempt, VERDICT_UNREACHABLE, 0, 0, failure->message);
        return;
    }
    struct client_request request = parcel_request(sender->endpoint.protocol, buffer_text(&body));
    struct client_reply reply;
    pthread_mutex_unlock(&sender->mutex);
    failure = client_post(sender->client, &request, &reply);
    enum verdict verdict = verdict_of(&sender->endpoint, failure, &reply, &cause);
    buffer_deinit(&reply.body);
    pthread_mutex_lock(&sender->mutex);
    if (verdict == VERDICT_ACCEPTED || !failure || failure->code != ECANCELED)
        settle(sender, attempt, verdict, reply.retry_after_ns, body.length, buffer_string(&cause));
}

static void *run(void *context)
{
    struct sender *sender = context;
    pthread_setname_np(pthread_self(), "dwell-push");
    pthread_mutex_lock(&sender->mutex);
    while (!sender->has_ended) {
        struct attempt attempt;
        uint64_t wake_ns;
        if (schedule_next(&sender->schedule, clock_now_ns(CLOCK_MONOTONIC), &attempt, &wake_ns))
            push(sender, attempt);
        else if (sender->is_draining)
            sender->has_ended = true;
        else
            wait_until(sender, wake_ns);
    }
    pthread_cond_broadcast(&sender->changed);
    pthread_mutex_unlock(&sender->mutex);
    return NULL;
}

/* Signals are for the other threads, and a closed connection must not raise one. */
static struct error *start_thread(struct sender *sender)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int code = pthread_create(&sender->thread, NULL, run, sender);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    sender->has_thread = code == 0;
    return code ? error_system(code, "cannot start a thread") : NULL;
}

static struct error *open_spool(struct sender *sender, uint64_t max_bytes)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    spool_folder_path(&path, sender->storage_path, &sender->endpoint);
    TRY_ALLOC(!path.failed);
    CLEANUP(error_free_pointer) struct error *error = spool_open(path.bytes, max_bytes, &sender->spool);
    if (error && error->code == EBUSY)
        return error_new("%s is in use: give each agent a --storage.path of its own, and endpoints with one URL "
                         "different names",
                         path.bytes);
    return TAKE(error);
}

struct error *sender_create(const struct sender_settings *settings, struct sender **ret)
{
    CLEANUP(sender_destroy_pointer) struct sender *sender = malloc(sizeof(*sender));
    TRY_ALLOC(sender);
    *sender = (struct sender){.storage_path = strdup(settings->storage_path),
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .reporter = {&sender->endpoint, settings->note, settings->context},
                              .next_sweep_ns = clock_now_ns(CLOCK_MONOTONIC) + SWEEP_INTERVAL_NS};
    TRY_ALLOC(sender->storage_path);
    TRY(endpoint_copy(&sender->endpoint, settings->endpoint));
    TRY(client_create(&sender->endpoint, &sender->client));
    TRY(open_spool(sender, settings->max_spool_bytes));
    sender->schedule = (struct schedule){&sender->endpoint, sender->spool, clock_now_ns(CLOCK_REALTIME)};
    reporter_spool(&sender->reporter, spool_state(sender->spool), NULL);
    TRY(start_thread(sender));
    *ret = TAKE(sender);
    return NULL;
}

static void flush_spool(struct sender *sender)
{
    CLEANUP(error_free_pointer) struct error *error = spool_flush(sender->spool);
    reporter_spool(&sender->reporter, spool_state(sender->spool), error);
    pthread_cond_broadcast(&sender->changed);
}

void sender_stop(struct sender *sender, uint64_t patience_ns)
{
    if (!sender->has_thread)
        return;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), deadline_ns = now_ns + MIN(patience_ns, UINT64_MAX - now_ns);
    pthread_mutex_lock(&sender->mutex);
    flush_spool(sender);
    schedule_hurry(&sender->schedule);
    sender->is_draining = true;
    while (!sender->has_ended && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
        wait_until(sender, deadline_ns);
    sender->has_ended = true;
    pthread_mutex_unlock(&sender->mutex);
    client_interrupt(sender->client);
    pthread_join(sender->thread, NULL);
    sender->has_thread = false;
}

void sender_destroy(struct sender *sender)
{
    sender_stop(sender, 0);
    schedule_deinit(&sender->schedule);
    if (sender->spool)
        spool_close(sender->spool);
    if (sender->client)
        client_destroy(sender->client);
    endpoint_deinit(&sender->endpoint);
    free(sender->storage_path);
    free(sender);
}

static struct error *take_body(void *context, struct text body)
{
    struct sender *sender = context;
    pthread_mutex_lock(&sender->mutex);
    struct error *error = spool_add(sender->spool, body);
    pthread_mutex_unlock(&sender->mutex);
    return error;
}

struct error *sender_add(struct sender *sender, const struct label_set *labels, const struct view *view)
{
    CLEANUP(label_set_deinit) struct label_set fitted = {0};
    size_t surplus;
    TRY(parcel_fit_labels(labels, &fitted, &surplus));
    if (surplus) {
        pthread_mutex_lock(&sender->mutex);
        reporter_surplus_labels(&sender->reporter, label_set_get(&fitted, LABEL_SERVICE), surplus);
        pthread_mutex_unlock(&sender->mutex);
    }
    return parcel_pack(sender->endpoint.protocol, &fitted, view, take_body, sender);
}

void sender_flush(struct sender *sender)
{
    pthread_mutex_lock(&sender->mutex);
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns >= sender->next_sweep_ns) {
        sender->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
        reporter_swept(&sender->reporter, spool_folder_sweep(sender->storage_path, ABANDONED_AGE_NS));
    }
    flush_spool(sender);
    pthread_mutex_unlock(&sender->mutex);
}

struct sender_state sender_state(struct sender *sender)
{
    pthread_mutex_lock(&sender->mutex);
    struct sender_state state = sender->counts;
    struct spool_state spool = spool_state(sender->spool);
    pthread_mutex_unlock(&sender->mutex);
    state.spool_bytes = spool.bytes;
    state.spool_profiles = spool.bodies;
    state.dropped_profiles = spool.evicted + spool.damaged;
    return state;
}
