/* Every way in which the C library waits on a futex. */
#include <semaphore.h>
#include <sys/syscall.h>

#include "scenes.h"

#define MUTEX(name)                         \
    static pthread_mutex_t name##_lock;     \
    static void take_##name(void)           \
    {                                       \
        pthread_mutex_lock(&name##_lock);   \
        pthread_mutex_unlock(&name##_lock); \
    }                                       \
    static void hold_##name(void)           \
    {                                       \
        hold_mutex(&name##_lock);           \
    }

static void hold_mutex(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    hold();
    pthread_mutex_unlock(mutex);
}

MUTEX(normal)
MUTEX(recursive)
MUTEX(checking)
MUTEX(robust)
MUTEX(inheriting)
MUTEX(shared)

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (set(&attributes, value) || pthread_mutex_init(mutex, &attributes))
        abort();
}

static struct {
    long before[5];
    pthread_mutex_t timed, expiring;
} account;

static void take_timed(void)
{
    struct timespec deadline = from_now(100 * HOLD_MS);
    pthread_mutex_timedlock(&account.timed, &deadline);
    pthread_mutex_unlock(&account.timed);
}

static void hold_timed(void)
{
    hold_mutex(&account.timed);
}

static void give_up(void)
{
    pthread_mutex_lock(&account.expiring);
    struct timespec deadline = from_now(HOLD_MS);
    pthread_mutex_timedlock(&account.expiring, &deadline);
}

static pthread_rwlock_t table_rwlock = PTHREAD_RWLOCK_INITIALIZER, index_rwlock = PTHREAD_RWLOCK_INITIALIZER,
                        queue_rwlock = PTHREAD_RWLOCK_INITIALIZER;

#define RWLOCK(name, lock, taken, held)  \
    static void take_##name(void)        \
    {                                    \
        pthread_rwlock_##taken(&(lock)); \
        pthread_rwlock_unlock(&(lock));  \
    }                                    \
    static void hold_##name(void)        \
    {                                    \
        pthread_rwlock_##held(&(lock));  \
        hold();                          \
        pthread_rwlock_unlock(&(lock));  \
    }

RWLOCK(read_written, table_rwlock, rdlock, wrlock)
RWLOCK(write_written, index_rwlock, wrlock, wrlock)
RWLOCK(write_read, queue_rwlock, wrlock, rdlock)

static void take_stream(void)
{
    flockfile(stderr);
    funlockfile(stderr);
}

static void hold_stream(void)
{
    flockfile(stderr);
    hold();
    funlockfile(stderr);
}

static void run_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold);
}

struct event {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int happened;
};

static struct event plain, timed, retaken;

static void await(struct event *event)
{
    pthread_mutex_lock(&event->mutex);
    while (!event->happened)
        pthread_cond_wait(&event->changed, &event->mutex);
    pthread_mutex_unlock(&event->mutex);
}

static void await_plain(void)
{
    await(&plain);
}

static void signal_plain(void)
{
    hold();
    pthread_mutex_lock(&plain.mutex);
    plain.happened = 1;
    pthread_mutex_unlock(&plain.mutex);
    pthread_cond_signal(&plain.changed);
}

static void await_timed(void)
{
    struct timespec deadline = from_now(HOLD_MS);
    pthread_mutex_lock(&timed.mutex);
    while (!pthread_cond_timedwait(&timed.changed, &timed.mutex, &deadline))
        continue;
}

/* The condition's wait times out at once, and the rest of the time goes on taking its mutex back. */
static void retake(void)
{
    pthread_mutex_lock(&retaken.mutex);
    __atomic_store_n(&retaken.happened, 1, __ATOMIC_RELEASE);
    while (retaken.happened == 1) {
        struct timespec deadline = from_now(1);
        pthread_cond_timedwait(&retaken.changed, &retaken.mutex, &deadline);
    }
}

static void hold_retaken(void)
{
    let_begin();
    while (!__atomic_load_n(&retaken.happened, __ATOMIC_ACQUIRE))
        usleep(1000);
    pthread_mutex_lock(&retaken.mutex);
    retaken.happened = 2;
    hold();
    pthread_mutex_unlock(&retaken.mutex);
}

static sem_t semaphore;

static void await_post(void)
{
    sem_wait(&semaphore);
}

static void post(void)
{
    hold();
    sem_post(&semaphore);
}

static pthread_barrier_t barrier;

static void arrive(void)
{
    pthread_barrier_wait(&barrier);
}

static void arrive_late(void)
{
    hold();
    arrive();
}

static void *nap(void *unused)
{
    prctl(PR_SET_NAME, "partner");
    usleep(HOLD_MS * 1000);
    return unused;
}

static void join(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, nap, NULL);
    pthread_join(thread, NULL);
}

/* The very call of a contended mutex, FUTEX_WAIT_PRIVATE for a 2, with nothing to say what it is for. */
static int word = 2;

static void wait_bare(void)
{
    syscall(SYS_futex, &word, 128, 2, NULL);
}

static void wake_bare(void)
{
    hold();
    word = 0;
    syscall(SYS_futex, &word, 129, 1);
}

int main(void)
{
    init_mutex(&recursive_lock, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    init_mutex(&checking_lock, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    init_mutex(&robust_lock, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    init_mutex(&inheriting_lock, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    init_mutex(&shared_lock, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    sem_init(&semaphore, 0, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    static const struct scene scenes[] = {
        {"normal", take_normal, hold_normal},
        {"recursive", take_recursive, hold_recursive},
        {"checking", take_checking, hold_checking},
        {"robust", take_robust, hold_robust},
        {"inheriting", take_inheriting, hold_inheriting},
        {"shared", take_shared, hold_shared},
        {"timed", take_timed, hold_timed},
        {"expired", give_up},
        {"read_written", take_read_written, hold_read_written},
        {"write_written", take_write_written, hold_write_written},
        {"write_read", take_write_read, hold_write_read},
        {"stream", take_stream, hold_stream},
        {"once", run_once, run_once},
        {"retaken", retake, hold_retaken},
        {"condition", await_plain, signal_plain},
        {"timed_condition", await_timed},
        {"semaphore", await_post, post},
        {"barrier", arrive, arrive_late},
        {"join", join},
        {"bare", wait_bare, wake_bare},
    };
    play(scenes, sizeof(scenes) / sizeof(*scenes));
}
