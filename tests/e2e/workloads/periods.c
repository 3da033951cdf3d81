/* `periods SCENARIO`: what a loop must not lose between its files, and what a recorder beside it must not disturb. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
    BLOCK_BYTES = 32 << 20 /* sure to be sampled */
};

static FRAME void *lend(void)
{
    return malloc(BLOCK_BYTES);
}

static FRAME void leak(void)
{
    USE(malloc(BLOCK_BYTES));
}

static FRAME void *doze(void *unused)
{
    nanosleep(&(struct timespec){2, 300000000}, NULL);
    return unused;
}

INLINE void inlined_work(void)
{
    for (int i = 0; i < 1000; i++) {
        burn(1);
        getppid();
    }
}

static FRAME void work(void)
{
    inlined_work();
}

static void span(void)
{
    pthread_t thread;
    void *lent = lend();
    leak();
    REQUIRE(pthread_create(&thread, NULL, doze, NULL) == 0);
    work();
    pthread_join(thread, NULL);
    free(lent);
}

static void fail_on_signal(int number)
{
    _exit(number);
}

/* Outlives a recording of one second, and has no children. */
static void stand_alone(void)
{
    signal(SIGCHLD, fail_on_signal);
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
    REQUIRE(dup(0) == 3);
    usleep(1500000);
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    if (strcmp(argv[1], "span") == 0) {
        span();
    } else if (strcmp(argv[1], "alone") == 0) {
        stand_alone();
    } else if (strcmp(argv[1], "adopt") == 0) {
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        execvp(argv[2], argv + 2);
    } else {
        leak();
        burn(200);
        if (strcmp(argv[1], "linger") == 0) {
            close(STDOUT_FILENO);
            close(STDERR_FILENO);
            pause();
        }
    }
    return 0;
}
