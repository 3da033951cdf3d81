#include "collect/prober.h"

#include <pthread.h>

#include "base/clock.h"

#define PATIENCE_NS (500 * MILLISECOND_NS)
#define UNCOLLECTED_LIMIT_BYTES (2 * MIB)
#define THREAD_STACK_BYTES MIB /* a probe copies into its own stack first */

struct queue {
    struct probe *first, **end;
};

/* Whichever of the two threads lets go of it last frees it. */
struct prober {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool has_thread, is_closed;
    int64_t clock_offset_ns;

    struct queue waiting, done;
    size_t done_bytes;
    struct probe_request current;
    uint64_t current_since_ns; /* 0 between probes */
    bool current_is_given_up;

    struct probe_memory memory; /* the probing thread's alone */
};

static void append(struct queue *queue, struct probe *probes)
{
    for (*queue->end = probes; *queue->end;)
        queue->end = &(*queue->end)->next;
}

static struct probe *take_all(struct queue *queue)
{
    queue->end = &queue->first;
    return TAKE(queue->first);
}

static struct probe *take_first(struct queue *queue)
{
    struct probe *probe = queue->first;
    queue->first = TAKE(probe->next);
    if (!queue->first)
        queue->end = &queue->first;
    return probe;
}

static uint64_t now_ns(const struct prober *prober)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)prober->clock_offset_ns;
}

static void finish(struct prober *prober, struct probe *probe)
{
    probe->time_ns = now_ns(prober);
    prober->done_bytes += probe->stack.size + probe->python_word_count * sizeof(uint64_t);
    append(&prober->done, probe);
}

static void release(struct prober *prober)
{
    probe_destroy(prober->waiting.first);
    probe_destroy(prober->done.first);
    pthread_cond_destroy(&prober->changed);
    pthread_mutex_destroy(&prober->mutex);
    free(prober);
}

/* The mutex is held before and after. */
static void run_next(struct prober *prober)
{
    struct probe *probe = take_first(&prober->waiting);
    prober->current = probe->request;
    prober->current_since_ns = now_ns(prober);
    prober->current_is_given_up = false;
    pthread_mutex_unlock(&prober->mutex);
    probe_run(probe, &prober->memory);
    pthread_mutex_lock(&prober->mutex);
    prober->current_since_ns = 0;
    if (prober->current_is_given_up)
        probe_destroy(probe);
    else
        finish(prober, probe);
}

static void *run(void *context)
{
    struct prober *prober = context;
    pthread_setname_np(pthread_self(), "dwell probe");
    pthread_mutex_lock(&prober->mutex);
    while (!prober->is_closed) {
        if (prober->waiting.first && prober->done_bytes < UNCOLLECTED_LIMIT_BYTES)
            run_next(prober);
        else
            pthread_cond_wait(&prober->changed, &prober->mutex);
    }
    pthread_mutex_unlock(&prober->mutex);
    release(prober);
    return NULL;
}

static bool start_thread(struct prober *prober)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    int code = pthread_create(&thread, &attributes, run, prober);
    pthread_attr_destroy(&attributes);
    return code == 0;
}

struct error *prober_create(int64_t clock_offset_ns, struct prober **ret)
{
    struct prober *prober = calloc(1, sizeof(*prober));
    TRY_ALLOC(prober);
    pthread_mutex_init(&prober->mutex, NULL);
    pthread_cond_init(&prober->changed, NULL);
    prober->clock_offset_ns = clock_offset_ns;
    prober->waiting.end = &prober->waiting.first;
    prober->done.end = &prober->done.first;
    *ret = prober;
    return NULL;
}

void prober_destroy(struct prober *prober)
{
    if (!prober->has_thread) {
        release(prober);
        return;
    }
    pthread_mutex_lock(&prober->mutex);
    prober->is_closed = true;
    pthread_cond_signal(&prober->changed);
    pthread_mutex_unlock(&prober->mutex);
}

void prober_submit(struct prober *prober, struct probe *probes)
{
    if (!probes)
        return;
    pthread_mutex_lock(&prober->mutex);
    append(&prober->waiting, probes);
    pthread_mutex_unlock(&prober->mutex);
    pthread_cond_signal(&prober->changed);
    if (!prober->has_thread)
        prober->has_thread = start_thread(prober);
}

struct probe *prober_collect(struct prober *prober)
{
    pthread_mutex_lock(&prober->mutex);
    bool is_stuck = prober->current_since_ns && now_ns(prober) > prober->current_since_ns + PATIENCE_NS;
    struct probe *stand_in = is_stuck && !prober->current_is_given_up ? probe_create(prober->current) : NULL;
    if (stand_in) {
        prober->current_is_given_up = true;
        finish(prober, stand_in);
    }
    while ((is_stuck || !prober->has_thread) && prober->waiting.first)
        finish(prober, take_first(&prober->waiting));

    if (prober->done_bytes >= UNCOLLECTED_LIMIT_BYTES)
        pthread_cond_signal(&prober->changed);
    prober->done_bytes = 0;
    struct probe *done = take_all(&prober->done);
    pthread_mutex_unlock(&prober->mutex);
    return done;
}
