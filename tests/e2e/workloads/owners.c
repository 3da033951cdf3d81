/*
 * Threads that never get what they wait for, and others that only look so. Each has the name of its case. It prints
 * "ready" once all have been started. With an argument, it is the child of a fork that waits, and its pid follows.
 */
#include <semaphore.h>

#include "scenes.h"

static pthread_mutex_t first_lock, second_lock, own_lock, orphaned_lock, timed_lock, joiner_lock, forked_lock;
static pthread_mutex_t recursive_lock, robust_lock, inheriting_lock, shared_lock;
static pthread_rwlock_t written_rwlock = PTHREAD_RWLOCK_INITIALIZER, read_rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold_one;
static sem_t held;

static pthread_t start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    prctl(PR_SET_NAME, name);
    if (pthread_create(&thread, NULL, run, argument))
        abort();
    return thread;
}

static void *take(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void *take_twice(void *mutex)
{
    take(mutex);
    return take(mutex);
}

static void *take_both(void *mutex)
{
    take(mutex);
    pthread_barrier_wait(&both_hold_one);
    return take(mutex == &first_lock ? &second_lock : &first_lock);
}

static void *take_twice_timed(void *mutex)
{
    struct timespec deadline = from_now(1000 * 1000);
    take(mutex);
    pthread_mutex_timedlock(mutex, &deadline);
    return NULL;
}

static void *take_and_join(void *mutex)
{
    take(mutex);
    pthread_t joined = start("joined", take, mutex);
    prctl(PR_SET_NAME, "joiner");
    pthread_join(joined, NULL);
    return NULL;
}

static void *read_lock(void *rwlock)
{
    pthread_rwlock_rdlock(rwlock);
    return NULL;
}

static void *write_lock(void *rwlock)
{
    pthread_rwlock_wrlock(rwlock);
    return NULL;
}

static void *keep_locks(void *unused)
{
    take(&recursive_lock);
    take(&robust_lock);
    take(&inheriting_lock);
    take(&forked_lock);
    write_lock(&written_rwlock);
    read_lock(&read_rwlock);
    sem_post(&held);
    pause();
    return unused;
}

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (set(&attributes, value) || pthread_mutex_init(mutex, &attributes))
        abort();
}

/* The thread that forked holds `own_lock` under its old id, and could still unlock it if it were not waiting. */
static void wait_after_fork(void)
{
    take(&own_lock);
    pid_t child = fork();
    if (child) {
        printf("ready %d\n", child);
        return;
    }
    start("inherited", take, &own_lock);
    prctl(PR_SET_NAME, "forked");
    take(&forked_lock);
}

static void wait_in_every_way(void)
{
    pthread_barrier_init(&both_hold_one, NULL, 2);
    start("forwards", take_both, &first_lock);
    start("backwards", take_both, &second_lock);
    start("twice", take_twice, &own_lock);
    start("timed", take_twice_timed, &timed_lock);
    start("joiner", take_and_join, &joiner_lock);
    pthread_join(start("gone", take, &orphaned_lock), NULL);
    start("orphan", take, &orphaned_lock);
    pthread_join(start("gone", take, &shared_lock), NULL);
    start("shared", take, &shared_lock);
    start("recursive", take, &recursive_lock);
    start("robust", take, &robust_lock);
    start("inheriting", take, &inheriting_lock);
    start("reader", read_lock, &written_rwlock);
    start("writer", write_lock, &written_rwlock);
    start("after_reader", write_lock, &read_rwlock);
    puts("ready");
}

int main(int count, char **arguments)
{
    init_mutex(&recursive_lock, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    init_mutex(&robust_lock, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    init_mutex(&inheriting_lock, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    init_mutex(&shared_lock, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    sem_init(&held, 0, 0);
    start("keeper", keep_locks, NULL);
    sem_wait(&held);
    if (count > 1)
        wait_after_fork();
    else
        wait_in_every_way();
    prctl(PR_SET_NAME, "main");
    fflush(stdout);
    pause();
}
