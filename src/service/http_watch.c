#include "service/http_watch.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"

struct watched_client {
    TAILQ_ENTRY(watched_client) link;
    int fd;
    enum client_phase phase;
    uint64_t deadline_ns; /* 0 unless it is in the queue */
    bool is_cut_off;
};

struct http_watch {
    uint64_t phase_ns;
    bool has_tls;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t stop;
    bool is_stopping;
    TAILQ_HEAD(, watched_client) queue; /* in the order of their deadlines, since every phase is as long */
    uint64_t slow_clients;
};

static void dequeue(struct http_watch *watch, struct watched_client *client)
{
    if (client->deadline_ns)
        TAILQ_REMOVE(&watch->queue, client, link);
    client->deadline_ns = 0;
}

/* The library cannot answer in the middle of a request, and is not writing then. */
static void say_why(const struct http_watch *watch, int fd)
{
    char cause[96], response[256];
    int length = snprintf(cause, sizeof(cause), "the request did not arrive within the limit of %g s\n",
                          (double)watch->phase_ns / SECOND_NS);
    snprintf(response, sizeof(response),
             "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: text/plain\r\n"
             "Content-Length: %d\r\n\r\n%s",
             length, cause);
    send(fd, response, strlen(response), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void cut_off(struct http_watch *watch, struct watched_client *client)
{
    dequeue(watch, client);
    client->is_cut_off = true;
    watch->slow_clients += client->phase != PHASE_IDLE;
    if (client->phase == PHASE_SENDING && !watch->has_tls)
        say_why(watch, client->fd);
    shutdown(client->fd, SHUT_RDWR);
}

/* A deadline that is set while it sleeps is later than its waking, so nothing else need wake it. */
static void *keep_watch(void *context)
{
    struct http_watch *watch = context;
    pthread_mutex_lock(&watch->lock);
    while (!watch->is_stopping) {
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        struct watched_client *first;
        while ((first = TAILQ_FIRST(&watch->queue)) && first->deadline_ns <= now_ns)
            cut_off(watch, first);
        uint64_t wake_ns = first ? first->deadline_ns : now_ns + watch->phase_ns;
        pthread_cond_clockwait(&watch->stop, &watch->lock, CLOCK_MONOTONIC,
                               &(struct timespec){(time_t)(wake_ns / SECOND_NS), (long)(wake_ns % SECOND_NS)});
    }
    pthread_mutex_unlock(&watch->lock);
    return NULL;
}

struct error *http_watch_create(uint64_t phase_ns, bool has_tls, struct http_watch **ret)
{
    AUTO_FREE struct http_watch *watch = malloc(sizeof(*watch));
    TRY_ALLOC(watch);
    *watch = (struct http_watch){
        .phase_ns = phase_ns, .has_tls = has_tls, .lock = PTHREAD_MUTEX_INITIALIZER, .stop = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&watch->queue);
    int code = pthread_create(&watch->thread, NULL, keep_watch, watch);
    if (code)
        return error_system(code, "cannot start a thread");
    *ret = TAKE(watch);
    return NULL;
}

void http_watch_destroy(struct http_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    watch->is_stopping = true;
    pthread_cond_signal(&watch->stop);
    pthread_mutex_unlock(&watch->lock);
    pthread_join(watch->thread, NULL);
    free(watch);
}

struct watched_client *http_watch_add(struct http_watch *watch, int fd)
{
    struct watched_client *client = calloc(1, sizeof(*client));
    if (!client)
        return NULL;
    client->fd = fd;
    http_watch_enter(watch, client, PHASE_IDLE);
    return client;
}

void http_watch_remove(struct http_watch *watch, struct watched_client *client)
{
    pthread_mutex_lock(&watch->lock);
    dequeue(watch, client);
    pthread_mutex_unlock(&watch->lock);
    free(client);
}

bool http_watch_enter(struct http_watch *watch, struct watched_client *client, enum client_phase phase)
{
    pthread_mutex_lock(&watch->lock);
    bool is_open = !client->is_cut_off;
    dequeue(watch, client);
    client->phase = phase;
    if (is_open && phase != PHASE_WAITING) {
        client->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + watch->phase_ns;
        TAILQ_INSERT_TAIL(&watch->queue, client, link);
    }
    pthread_mutex_unlock(&watch->lock);
    return is_open;
}

uint64_t http_watch_slow_clients(struct http_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    uint64_t count = watch->slow_clients;
    pthread_mutex_unlock(&watch->lock);
    return count;
}
