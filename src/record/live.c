#include "record/live.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "record/history.h"

struct live {
    struct recorder *recorder;
    int news_fd, stop_fd;
    pthread_t thread;
    bool has_thread;

    /* The recorder's thread takes no lock, lest a long cut keep it from the rings. */
    atomic_bool is_stopping, wants_syscalls, wants_choices, has_ended;
    _Atomic uint64_t keep_ns;
    struct error *_Atomic refusal;
    struct recorder_progress progress; /* these two are that thread's until it has ended */
    struct error *error;

    pthread_mutex_t lock;
    struct history *history;
};

static struct error *take_news(void *context, const struct profile *news)
{
    struct live *live = context;
    pthread_mutex_lock(&live->lock);
    struct error *error = history_add(live->history, news, live->keep_ns);
    pthread_mutex_unlock(&live->lock);
    eventfd_write(live->news_fd, 1);
    return error;
}

struct error *live_create(const struct recorder_settings *settings, uint64_t keep_ns, struct live **ret)
{
    CLEANUP(live_destroy_pointer) struct live *live = malloc(sizeof(*live));
    TRY_ALLOC(live);
    *live = (struct live){.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .stop_fd = eventfd(0, EFD_CLOEXEC),
                          .keep_ns = keep_ns,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    if (live->news_fd < 0 || live->stop_fd < 0)
        return error_system(errno, "eventfd");
    struct recorder_settings own = *settings;
    own.consumer = (struct journal_consumer){take_news, live};
    own.signal_fd = own.signal_fd < 0 ? live->stop_fd : own.signal_fd;
    TRY(recorder_create(&own, &live->recorder));
    TRY(history_create(recorder_pace(live->recorder), &live->history));
    *ret = TAKE(live);
    return NULL;
}

void live_destroy(struct live *live)
{
    error_free(live_stop(live, &(struct recorder_progress){0}));
    error_free(live->refusal);
    recorder_destroy_pointer(&live->recorder);
    history_destroy_pointer(&live->history);
    close_descriptor(&live->news_fd);
    close_descriptor(&live->stop_fd);
    free(live);
}

const char *live_advice(const struct live *live)
{
    return recorder_advice(live->recorder);
}

uint64_t live_kernel_bytes(const struct live *live)
{
    return recorder_kernel_bytes(live->recorder);
}

static struct error *record(struct live *live)
{
    while (!live->is_stopping && !live->progress.ending) {
        if (atomic_exchange(&live->wants_syscalls, false))
            error_free(atomic_exchange(&live->refusal, recorder_trace_syscalls(live->recorder)));
        TRY(atomic_exchange(&live->wants_choices, false) ? recorder_choose_again(live->recorder) : NULL);
        TRY(recorder_advance(live->recorder, &live->progress));
    }
    return recorder_finish(live->recorder, &live->progress);
}

static void *run(void *context)
{
    struct live *live = context;
    pthread_setname_np(pthread_self(), "dwell recorder");
    live->error = record(live);
    live->has_ended = true;
    eventfd_write(live->news_fd, 1);
    return NULL;
}

struct error *live_start(struct live *live)
{
    /* The recorder raises the priority of the thread that starts it. The new thread inherits that, and alone keeps it.
     */
    int niceness = getpriority(PRIO_PROCESS, 0);
    TRY(recorder_start(live->recorder));
    int code = pthread_create(&live->thread, NULL, run, live);
    setpriority(PRIO_PROCESS, 0, niceness);
    live->has_thread = !code;
    return code ? error_system(code, "cannot start a thread") : NULL;
}

int live_news_fd(const struct live *live)
{
    return live->news_fd;
}

struct live_status live_poll(struct live *live)
{
    eventfd_read(live->news_fd, &(eventfd_t){0});
    struct live_status status = {.has_ended = live->has_ended};
    status.ending = status.has_ended ? live->progress.ending : ENDING_NOT_YET;
    pthread_mutex_lock(&live->lock);
    status.settled_ns = history_settled_ns(live->history);
    pthread_mutex_unlock(&live->lock);
    return status;
}

struct error *live_cut(struct live *live, struct time_range *range, struct profile **ret)
{
    pthread_mutex_lock(&live->lock);
    struct error *error = history_cut(live->history, range, ret);
    pthread_mutex_unlock(&live->lock);
    return error;
}

void live_keep(struct live *live, uint64_t keep_ns)
{
    live->keep_ns = keep_ns;
}

void live_choose_again(struct live *live)
{
    live->wants_choices = true;
}

void live_trace_syscalls(struct live *live)
{
    live->wants_syscalls = true;
}

struct error *live_take_refusal(struct live *live)
{
    return atomic_exchange(&live->refusal, NULL);
}

struct error *live_stop(struct live *live, struct recorder_progress *ret)
{
    live->is_stopping = true;
    eventfd_write(live->stop_fd, 1);
    if (live->has_thread)
        pthread_join(live->thread, NULL);
    live->has_thread = false;
    *ret = live->progress;
    return TAKE(live->error);
}
