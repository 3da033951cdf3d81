/*
 * Scenes in which one thread waits and another ends its wait, all played at once. The waiter has the scene's name, so
 * that it can be found in a stripped program, and prints that name with the nanoseconds for which it was off the CPU
 * and not runnable. The other thread is called "partner".
 */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    HOLD_MS = 200,
    MAX_SCENES = 64
};

struct scene {
    const char *name;
    void (*wait)(void);
    void (*partner)(void); /* calls hold() once the waiter would block; may be NULL */
};

static __thread int *cue;

static inline long long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline struct timespec from_now(int ms)
{
    long long then = now_ns(CLOCK_REALTIME) + ms * 1000000LL;
    struct timespec time = {then / 1000000000, then % 1000000000};
    return time;
}

static inline void let_begin(void)
{
    __sync_bool_compare_and_swap(cue, 0, 1);
}

/* Lets the waiter begin, and keeps it waiting. */
static inline void hold(void)
{
    let_begin();
    while (__atomic_load_n(cue, __ATOMIC_ACQUIRE) != 2)
        usleep(1000);
    usleep(HOLD_MS * 1000);
}

static inline long long runnable_ns(void)
{
    long long ns = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fscanf(file, "%*d %lld", &ns) != 1)
        ns = 0;
    if (file)
        fclose(file);
    return ns;
}

/* Grows only while the thread is blocked. */
static inline long long blocked_clock_ns(void)
{
    long long runnable = runnable_ns();
    return now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID) - runnable;
}

struct playing {
    const struct scene *scene;
    pthread_t waiter, partner;
    int cue;
    long long blocked_ns;
};

static void *play_partner(void *context)
{
    struct playing *playing = (struct playing *)context;
    prctl(PR_SET_NAME, "partner");
    cue = &playing->cue;
    playing->scene->partner();
    return NULL;
}

static void *play_waiter(void *context)
{
    struct playing *playing = (struct playing *)context;
    while (playing->scene->partner && !__atomic_load_n(&playing->cue, __ATOMIC_ACQUIRE))
        usleep(1000);
    long long before_ns = blocked_clock_ns();
    prctl(PR_SET_NAME, playing->scene->name);
    __atomic_store_n(&playing->cue, 2, __ATOMIC_RELEASE);
    playing->scene->wait();
    playing->blocked_ns = blocked_clock_ns() - before_ns;
    prctl(PR_SET_NAME, "done");
    return NULL;
}

static inline void play(const struct scene *scenes, size_t count)
{
    static struct playing playing[MAX_SCENES];
    for (size_t i = 0; i < count; i++) {
        playing[i].scene = &scenes[i];
        if (scenes[i].partner && pthread_create(&playing[i].partner, NULL, play_partner, &playing[i]))
            abort();
        if (pthread_create(&playing[i].waiter, NULL, play_waiter, &playing[i]))
            abort();
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(playing[i].waiter, NULL);
        if (scenes[i].partner)
            pthread_join(playing[i].partner, NULL);
    }
    for (size_t i = 0; i < count; i++)
        printf("%s %lld\n", scenes[i].name, playing[i].blocked_ns);
}
