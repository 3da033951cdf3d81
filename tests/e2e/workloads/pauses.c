/*
 * pauses NUMBER SCENARIO...: waits in known ways. A line "function nanoseconds calls" gives the time that the calls of
 * a function spent off the CPU, by the program's own clocks.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

struct account {
    int64_t off_cpu_ns, calls;
};

INLINE int64_t off_cpu_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec - thread_cpu_ns();
}

#define TIMED(account, call)                                                                         \
    do {                                                                                             \
        int64_t before_ns = off_cpu_clock_ns();                                                      \
        call;                                                                                        \
        __atomic_add_fetch(&(account).off_cpu_ns, off_cpu_clock_ns() - before_ns, __ATOMIC_RELAXED); \
        __atomic_add_fetch(&(account).calls, 1, __ATOMIC_RELAXED);                                   \
    } while (0)

static void print_account(const char *function, struct account account)
{
    printf("%s %ld %ld\n", function, (long)account.off_cpu_ns, (long)account.calls);
}

static pthread_t start_thread_at(void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, function, argument) == 0);
    return thread;
}

FRAME static void nap_long(void)
{
    usleep(20000);
}

FRAME static void nap_short(void)
{
    usleep(300);
}

FRAME static void nap_shortest(void)
{
    usleep(100);
}

FRAME static void long_naps(long count)
{
    struct account naps = {0};
    while (count-- > 0)
        TIMED(naps, nap_long());
    print_account("nap_long", naps);
}

/* The two alternate strictly, which would fool a sampler that is too regular. */
FRAME static void short_naps(long count)
{
    struct account longer = {0}, shorter = {0};
    prctl(PR_SET_TIMERSLACK, 1);
    while (count-- > 0) {
        TIMED(longer, nap_short());
        TIMED(shorter, nap_shortest());
    }
    print_account("nap_short", longer);
    print_account("nap_shortest", shorter);
}

static struct account parked, rivals;
static pthread_barrier_t gate;

FRAME static void park(void)
{
    pthread_barrier_wait(&gate);
}

FRAME static void *worker(void *unused)
{
    TIMED(parked, park());
    return unused;
}

FRAME static void open_gate(void)
{
    pthread_barrier_wait(&gate);
}

/* Parks that many threads for a second and a half, then wakes them all at once. */
FRAME static void crowd(long count)
{
    pthread_t *threads = calloc((size_t)count, sizeof(*threads));
    REQUIRE(threads && pthread_barrier_init(&gate, NULL, (unsigned)count + 1) == 0);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread_at(worker, NULL);
    usleep(1500000);
    open_gate();
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    print_account("park", parked);
}

FRAME static void compete(long ms)
{
    burn(ms);
}

FRAME static void *rival(void *ms)
{
    TIMED(rivals, compete((long)ms));
    return NULL;
}

FRAME static void share_one_cpu(long ms)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
    pthread_t first = start_thread_at(rival, (void *)ms), second = start_thread_at(rival, (void *)ms);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    print_account("compete", rivals);
}

FRAME static void *never_woken(void *unused)
{
    pause();
    return unused;
}

/* That many children, each of which exits after 5 ms with two of its threads in mid-wait. */
FRAME static void abandon_threads(long count)
{
    while (count-- > 0) {
        if (fork() == 0) {
            start_thread_at(never_woken, NULL);
            start_thread_at(never_woken, NULL);
            usleep(5000);
            _exit(0);
        }
        wait(NULL);
    }
}

FRAME static void *replace_program(void *count)
{
    char text[32];
    snprintf(text, sizeof(text), "%ld", (long)count);
    nap_long();
    execl("/proc/self/exe", "pauses", text, "long_naps", NULL);
    exit(99);
}

/* Becomes `pauses COUNT long_naps`, by way of its second thread. */
FRAME static void exec_from_thread(long count)
{
    pthread_join(start_thread_at(replace_program, (void *)count), NULL);
}

/* Any signal makes epoll_wait() fail, and so does a mere stop, such as a debugger's. */
FRAME static void *interruptible(void *unused)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    exit(98);
    return unused;
}

FRAME static void await_input(void)
{
    char byte;
    REQUIRE(read(STDIN_FILENO, &byte, 1) >= 0);
}

/* Says "ready", and hangs with that many more threads until its input ends. */
FRAME static void hang(long count)
{
    while (count-- > 0)
        start_thread_at(interruptible, NULL);
    puts("ready");
    fflush(stdout);
    await_input();
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    const struct scenario scenarios[] = {
        SCENARIO(long_naps),       SCENARIO(short_naps),       SCENARIO(crowd), SCENARIO(share_one_cpu),
        SCENARIO(abandon_threads), SCENARIO(exec_from_thread), SCENARIO(hang),  {0},
    };
    return run_scenarios(scenarios, argv);
}
