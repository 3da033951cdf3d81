/* tasks MS SCENARIO...: threads and children, each of which spends MS milliseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long task_ms;

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME void *thread_main(void *name)
{
    if (name)
        prctl(PR_SET_NAME, name);
    crunch(task_ms);
    return NULL;
}

static pthread_t start(void *(*function)(void *), void *argument, long ms)
{
    pthread_t thread;
    task_ms = ms;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

FRAME void named_threads(long ms)
{
    pthread_t first = start(thread_main, "io;pool 1", ms), second = start(thread_main, "compactor", ms);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

/* These share MS between them. */
FRAME void brief_threads(long ms)
{
    for (long i = 0; i < ms / 10; i++)
        pthread_join(start(thread_main, NULL, 10), NULL);
}

FRAME void forked(long ms)
{
    pid_t child = fork();
    if (child == 0) {
        crunch(ms);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

FRAME void *forking_thread(void *unused)
{
    forked(task_ms);
    return unused;
}

/* The child's only thread runs on what was a thread's stack. */
FRAME void forked_by_thread(long ms)
{
    pthread_join(start(forking_thread, NULL, ms), NULL);
}

FRAME void *executing_thread(void *unused)
{
    execl("/bin/sh", "sh", "-c", getenv("THEN"), NULL);
    return unused;
}

/* Becomes the shell command in $THEN. The thread takes over the leader's id. */
FRAME void exec_by_thread(long ms)
{
    crunch(ms);
    pthread_join(start(executing_thread, NULL, ms), NULL);
}

FRAME void in_kernel(long ms)
{
    static char bytes[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    FOR_CPU_MS(ms)
        REQUIRE(read(zero, bytes, sizeof(bytes)) > 0);
    close(zero);
}

FRAME void alone(long ms)
{
    crunch(ms);
}

/* Prints a line and waits for one, so that a test can act between two scenarios. */
FRAME void meet(long ms)
{
    char byte;
    USE(ms);
    REQUIRE(write(STDOUT_FILENO, "\n", 1) == 1);
    REQUIRE(read(STDIN_FILENO, &byte, 1) >= 0);
}

FRAME void *survivor(void *leader)
{
    pthread_join((pthread_t)leader, NULL);
    meet(0);
    crunch(task_ms);
    meet(0);
    return NULL;
}

/* Meets before and after its work. */
FRAME void leader_exits(long ms)
{
    start(survivor, (void *)pthread_self(), ms);
    pthread_exit(NULL);
}

FRAME int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(named_threads),  SCENARIO(brief_threads),
        SCENARIO(forked),         SCENARIO(forked_by_thread),
        SCENARIO(exec_by_thread), SCENARIO(in_kernel),
        SCENARIO(alone),          SCENARIO(meet),
        SCENARIO(leader_exits),   {0},
    };
    REQUIRE(argc > 2);
    return run_scenarios(scenarios, argv);
}
