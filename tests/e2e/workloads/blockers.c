/* Threads that block in known places: `blockers MS SCENARIO...`. Some print how long that took, in nanoseconds. */
#include <alloca.h>
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long delay_ms;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static pthread_t start(void *(*run)(void *), int fd)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, (void *)(intptr_t)fd) == 0);
    return thread;
}

FRAME static void *write_later(void *fd)
{
    usleep(delay_ms * 1000);
    REQUIRE(write((int)(intptr_t)fd, &(uint64_t){1}, 8) == 8);
    return NULL;
}

FRAME static void exchange(long ms, int from, int to)
{
    delay_ms = ms;
    uint64_t word;
    pthread_t writer = start(write_later, to);
    REQUIRE(read(from, &word, 8) == 8);
    pthread_join(writer, NULL);
}

FRAME static void on_pipe(long ms)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    exchange(ms, ends[0], ends[1]);
}

FRAME static void on_event(long ms)
{
    int fd = eventfd(0, 0);
    exchange(ms, fd, fd);
}

FRAME static void on_socket(long ms)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(!bind(listener, generic, size) && !listen(listener, 1) && !getsockname(listener, generic, &size));
    REQUIRE(connect(client, generic, size) == 0);
    exchange(ms, accept(listener, NULL, NULL), client);
}

FRAME static void nap(long ms)
{
    int64_t began_ns = now_ns();
    usleep(ms * 1000);
    printf("%lld\n", (long long)(now_ns() - began_ns));
}

FRAME static void catnaps(long ms)
{
    int64_t began_ns = now_ns() - thread_cpu_ns();
    for (long i = 0; i < 4 * ms; i++)
        usleep(200);
    printf("%lld\n", (long long)(now_ns() - thread_cpu_ns() - began_ns));
}

/* The room is left as the calls before had it, return addresses and all. */
FRAME static void under_alloca(long ms)
{
    for (long i = 0; i < ms / 50; i++)
        USE(alloca(32));
    usleep(ms * 1000);
}

FRAME static void stopped(long ms)
{
    pid_t child = fork();
    if (!child)
        _exit(raise(SIGSTOP));
    waitpid(child, NULL, WUNTRACED);
    usleep(ms * 1000);
    kill(child, SIGCONT);
    waitpid(child, NULL, 0);
}

FRAME static void undumpable(__attribute__((unused)) long ms)
{
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
}

FRAME static void *stay(void *unused)
{
    pause();
    return unused;
}

FRAME static void crowd(__attribute__((unused)) long ms)
{
    for (int i = 0; i < 500; i++)
        start(stay, 0);
}

static void *replace_program(__attribute__((unused)) void *unused)
{
    execl("/proc/self/exe", "blockers", "200", "nap", NULL);
    abort();
}

FRAME static void exec_by_thread(__attribute__((unused)) long ms)
{
    pthread_join(start(replace_program, 0), NULL);
}

static void *echo(void *fd)
{
    for (char byte; read((int)(intptr_t)fd, &byte, 1) == 1;)
        REQUIRE(write((int)(intptr_t)fd, &byte, 1) == 1);
    return NULL;
}

FRAME static void ping_pong(long ms)
{
    int ends[2];
    char byte = 0;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    start(echo, ends[1]);
    FOR_CPU_MS(ms)
        REQUIRE(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
}

/* The recorder reads nothing meanwhile, so its rings overflow. This thread is on a CPU for `ms` of that. */
FRAME static void behind_recorders_back(long ms)
{
    kill(getppid(), SIGSTOP);
    ping_pong(ms);
    kill(getppid(), SIGCONT);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    const struct scenario scenarios[] = {SCENARIO(on_pipe),
                                         SCENARIO(on_event),
                                         SCENARIO(on_socket),
                                         SCENARIO(nap),
                                         SCENARIO(catnaps),
                                         SCENARIO(under_alloca),
                                         SCENARIO(stopped),
                                         SCENARIO(undumpable),
                                         SCENARIO(crowd),
                                         SCENARIO(exec_by_thread),
                                         SCENARIO(ping_pong),
                                         SCENARIO(behind_recorders_back),
                                         {0}};
    return run_scenarios(scenarios, argv);
}
