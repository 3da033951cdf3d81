/*
 * A heap whose figures are known. With "crash" it then dies of a signal, and with "wait" it says so and sleeps. Its
 * children run one after another: two lose a block each, and one has its block freed by an exec.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noipa)) static void
#define MIB ((size_t)1 << 20)

static void *volatile sink, *volatile inherited;

SITE churn(void)
{
    for (int i = 0; i < 1 << 18; i++)
        free(sink = malloc(1024));
}

SITE spike(void)
{
    void *blocks[8];
    for (int i = 0; i < 8; i++)
        sink = blocks[i] = malloc(16 * MIB);
    for (int i = 0; i < 8; i++)
        free(blocks[i]);
}

SITE leak(void)
{
    inherited = malloc(16 * MIB);
}

SITE trim(void)
{
    char *pages = mmap(NULL, 32 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sink = munmap(pages + 4 * MIB, 24 * MIB) ? NULL : pages;
}

SITE in_child(int number)
{
    free(inherited);
    sink = malloc(64 * MIB);
    if (number == 1)
        execlp("true", "true", NULL);
    _exit(0);
}

int main(int argc, char **argv)
{
    churn();
    spike();
    leak();
    trim();
    for (int number = 0; number < 3; number++) {
        if (fork() == 0)
            in_child(number);
        wait(NULL);
    }
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        raise(SIGKILL);
    if (argc > 1 && write(STDOUT_FILENO, "ready\n", 6) == 6)
        getchar();
    return 0;
}
