/* Threads that hold each other up in known ways: `holdups MS SCENARIO`. Those that hang first print their ids. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
    POOL_THREADS = 8,
    ROUNDS = 20,
    ACCOUNTS = 40,
};

static long duration_ms;
static sem_t requests, replies, jobs, blocks, written, taken;
static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER,
                       third_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_hold;

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

FRAME static void *idle_pool(void *unused)
{
    sem_wait(&jobs);
    return unused;
}

/* A sleep stands in for the disk, whose speed and whose very presence no test can count on. */
FRAME static void write_block(void)
{
    usleep((useconds_t)(duration_ms * 1000 / ROUNDS));
}

FRAME static void *storage(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        sem_wait(&blocks);
        write_block();
        sem_post(&written);
    }
    return unused;
}

FRAME static void *worker(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        sem_wait(&requests);
        usleep(500); /* so that storage is waiting by now, however the threads are scheduled */
        sem_post(&blocks);
        sem_wait(&written);
        sem_post(&replies);
    }
    return unused;
}

FRAME static void *client(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        usleep(500);
        sem_post(&requests);
        sem_wait(&replies);
    }
    return unused;
}

FRAME static void chain(long ms)
{
    duration_ms = ms;
    pthread_t pool[POOL_THREADS];
    for (int i = 0; i < POOL_THREADS; i++)
        pool[i] = start(idle_pool, NULL);
    start(storage, NULL);
    start(worker, NULL);
    pthread_join(start(client, NULL), NULL);
    for (int i = 0; i < POOL_THREADS; i++)
        sem_post(&jobs);
    for (int i = 0; i < POOL_THREADS; i++)
        pthread_join(pool[i], NULL);
}

FRAME static void *consumer(void *unused)
{
    for (;;)
        sem_wait(&jobs);
    return unused;
}

FRAME static void trickle(long ms)
{
    for (int i = 0; i < POOL_THREADS; i++)
        start(consumer, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        usleep((useconds_t)(ms * 1000 / ROUNDS));
        sem_post(&jobs);
    }
}

FRAME static void *audit(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

FRAME static void transfer(pthread_mutex_t *lock, long ms)
{
    pthread_mutex_lock(lock);
    pthread_t auditor = start(audit, lock);
    usleep((useconds_t)(ms * 1000));
    pthread_mutex_unlock(lock);
    pthread_join(auditor, NULL);
}

FRAME static void accounts(long ms)
{
    pthread_mutex_t *locks = calloc(ACCOUNTS, sizeof(pthread_mutex_t));
    for (int i = 0; i < ACCOUNTS; i++)
        transfer(&locks[i], ms / ACCOUNTS);
    transfer(&first_lock, ms / 4);
    free(locks);
}

static void announce(void)
{
    printf("%d\n", gettid());
    fflush(stdout);
}

FRAME static void *take_both(void *pair)
{
    pthread_mutex_t **locks = pair;
    pthread_mutex_lock(locks[0]);
    pthread_barrier_wait(&all_hold);
    announce();
    pthread_mutex_lock(locks[1]);
    return NULL;
}

static void ring(unsigned count)
{
    pthread_mutex_t *locks[] = {&first_lock, &second_lock, &third_lock, NULL};
    locks[count] = locks[0];
    pthread_barrier_init(&all_hold, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        start(take_both, &locks[i]);
    pthread_barrier_wait(&all_hold);
    audit(&first_lock);
}

FRAME static void self(__attribute__((unused)) long ms)
{
    ring(1);
}

FRAME static void two(__attribute__((unused)) long ms)
{
    ring(2);
}

FRAME static void three(__attribute__((unused)) long ms)
{
    ring(3);
}

FRAME static void *announce_and_audit(void *lock)
{
    announce();
    return audit(lock);
}

FRAME static void join(__attribute__((unused)) long ms)
{
    pthread_mutex_lock(&first_lock);
    announce();
    pthread_join(start(announce_and_audit, &first_lock), NULL);
}

FRAME static void *abandon(void *lock)
{
    announce();
    pthread_mutex_lock(lock);
    return NULL;
}

FRAME static void abandoned(__attribute__((unused)) long ms)
{
    pthread_join(start(abandon, &first_lock), NULL);
    audit(&first_lock);
}

FRAME static void read_forever(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && read(ends[0], ends, 1) == 1);
}

FRAME static void held(__attribute__((unused)) long ms)
{
    pthread_mutex_lock(&first_lock);
    start(idle_pool, NULL);
    start(idle_pool, NULL);
    start(announce_and_audit, &first_lock);
    read_forever();
}

FRAME static void *try_for_an_hour(void *unused)
{
    pthread_mutex_lock(&second_lock);
    sem_post(&taken);
    announce();
    pthread_mutex_timedlock(&first_lock, &(struct timespec){.tv_sec = time(NULL) + 3600});
    return unused;
}

FRAME static void timed(__attribute__((unused)) long ms)
{
    pthread_mutex_lock(&first_lock);
    start(try_for_an_hour, NULL);
    sem_wait(&taken);
    audit(&second_lock);
}

FRAME static void hold_until_told(void)
{
    char word;
    announce();
    REQUIRE(read(STDIN_FILENO, &word, 1) >= 0);
    pthread_mutex_unlock(&first_lock);
    announce();
}

FRAME static void queue(__attribute__((unused)) long ms)
{
    pthread_mutex_lock(&first_lock);
    pthread_t waiters[] = {start(audit, &first_lock), start(audit, &first_lock), start(audit, &first_lock)};
    hold_until_told();
    for (int i = 0; i < 3; i++)
        pthread_join(waiters[i], NULL);
}

FRAME static void *unlock_later(void *lock)
{
    usleep((useconds_t)(duration_ms * 1000));
    pthread_mutex_unlock(lock);
    return NULL;
}

/* Until the other thread acts, this looks just like a thread that waits for itself. */
FRAME static void as_semaphore(long ms)
{
    duration_ms = ms;
    pthread_mutex_lock(&first_lock);
    start(unlock_later, &first_lock);
    audit(&first_lock);
}

FRAME static void visit_briefly(pthread_mutex_t *lock)
{
    audit(lock);
    exit(0);
}

/* Three processes queue behind their parent, and all but the first are woken by one that has hardly held the lock. */
FRAME static void forked(long ms)
{
    pthread_mutex_t *lock = mmap(NULL, sizeof(*lock), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(lock, &attributes);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(lock);
        for (int i = 0; i < 3; i++)
            if (fork() == 0)
                visit_briefly(lock);
        usleep((useconds_t)(ms * 1000 / ROUNDS));
        pthread_mutex_unlock(lock);
        while (wait(NULL) > 0)
            continue;
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    sem_t *semaphores[] = {&requests, &replies, &jobs, &blocks, &written, &taken, NULL};
    for (sem_t **semaphore = semaphores; *semaphore; semaphore++)
        sem_init(*semaphore, 0, 0);
    const struct scenario scenarios[] = {SCENARIO(chain),        SCENARIO(trickle),
                                         SCENARIO(accounts),     SCENARIO(self),
                                         SCENARIO(two),          SCENARIO(three),
                                         SCENARIO(join),         SCENARIO(abandoned),
                                         SCENARIO(held),         SCENARIO(timed),
                                         SCENARIO(queue),        SCENARIO(forked),
                                         SCENARIO(as_semaphore), {0}};
    return run_scenarios(scenarios, argv);
}
