#include "collect/heap_bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"

/* A recorder that has read nothing for this long may be waiting for the very program that waits for it. */
#define STUCK_NS (10 * SECOND_NS)

#define BELL_NICENESS (-10) /* as the thread that it wakes, where that is allowed */

_Static_assert(CHANNEL_RECORDER_DIED == FUTEX_OWNER_DIED, "the kernel sets it");

struct heap_bell {
    struct channel_control *control;
    int event_fd;
    pthread_t thread;
    bool has_thread;
    sem_t started;
    atomic_bool stopping;
    _Atomic uint64_t progress_ns;

    /* A robust mutex of the C library would keep these pointers beside the futex, where any process could bend them. */
    struct robust_list_head held;
    struct robust_list entry;
};

static void hold_until_death(struct heap_bell *bell)
{
    uint32_t *word = &bell->control->recorder;
    bell->entry.next = &bell->held.list;
    bell->held = (struct robust_list_head){{&bell->entry}, (long)((uintptr_t)word - (uintptr_t)&bell->entry)};
    __atomic_store_n(word, (uint32_t)gettid(), __ATOMIC_RELAXED);
    syscall(SYS_set_robust_list, &bell->held, sizeof(bell->held));
}

static void *answer(void *context)
{
    struct heap_bell *bell = context;
    struct channel_control *control = bell->control;
    uint32_t answered = __atomic_load_n(&control->bell, __ATOMIC_ACQUIRE);
    hold_until_death(bell);
    if (getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, BELL_NICENESS);
    sem_post(&bell->started);
    while (!bell->stopping) {
        /* The time limit is for a program that undoes the ring which asks this thread to stop. */
        syscall(SYS_futex, &control->bell, FUTEX_WAIT, answered, &(struct timespec){.tv_sec = 1});
        uint32_t rung = __atomic_load_n(&control->bell, __ATOMIC_ACQUIRE);
        if (rung == answered)
            continue;
        answered = rung;
        eventfd_write(bell->event_fd, 1);
        if (clock_now_ns(CLOCK_MONOTONIC_COARSE) < bell->progress_ns + STUCK_NS)
            __atomic_fetch_add(&control->answers, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

struct error *heap_bell_create(struct channel_control *control, struct heap_bell **ret)
{
    CLEANUP(heap_bell_destroy_pointer) struct heap_bell *bell = calloc(1, sizeof(*bell));
    TRY_ALLOC(bell);
    bell->control = control;
    bell->progress_ns = clock_now_ns(CLOCK_MONOTONIC_COARSE);
    sem_init(&bell->started, false, 0);
    if ((bell->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_system(errno, "eventfd");

    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int failure = pthread_create(&bell->thread, NULL, answer, bell);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (failure)
        return error_system(failure, "cannot start a thread");
    bell->has_thread = true;
    TEMP_FAILURE_RETRY(sem_wait(&bell->started));
    *ret = TAKE(bell);
    return NULL;
}

void heap_bell_destroy(struct heap_bell *bell)
{
    if (bell->has_thread) {
        bell->stopping = true;
        __atomic_fetch_add(&bell->control->bell, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &bell->control->bell, FUTEX_WAKE, INT_MAX);
        pthread_join(bell->thread, NULL);
    }
    sem_destroy(&bell->started);
    close_descriptor(&bell->event_fd);
    free(bell);
}

int heap_bell_fd(const struct heap_bell *bell)
{
    return bell->event_fd;
}

void heap_bell_announce_room(struct heap_bell *bell)
{
    bell->progress_ns = clock_now_ns(CLOCK_MONOTONIC_COARSE);
    if (__atomic_exchange_n(&bell->control->room_is_awaited, false, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &bell->control->room_is_awaited, FUTEX_WAKE, INT_MAX);
}
