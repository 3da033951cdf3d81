/*
 * probed [wait] SCENE...: known calls of the allocator. With `wait`, it starts once the FIFO `go` is written to, writes
 * to the FIFO `done` afterwards, and stays.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static void *volatile kept;
static void *volatile nothing;
static volatile size_t too_much = (size_t)1 << 60;

/* 100 calls of each are kept, and are 1000 bytes but for the last two. */
static FRAME void family(void)
{
    for (int i = 0; i < 100; i++) {
        void *block;
        kept = malloc(1000);
        kept = calloc(10, 100);
        kept = realloc(nothing, 1000);
        kept = reallocarray(nothing, 10, 100);
        kept = memalign(8, 1000);
        kept = posix_memalign(&block, 256, 1000) ? NULL : block;
        kept = aligned_alloc(64, 1024);
        kept = valloc(4096);
        kept = malloc(too_much);
    }
}

/* 200 calls, and nothing is kept. glibc maps the larger blocks. */
static FRAME void grow(void)
{
    for (int i = 0; i < 100; i++) {
        kept = malloc(100);
        free(kept = realloc(kept, 40 << 20));
    }
}

/* 3 MiB, of which 1 MiB is kept. */
static FRAME void map(void)
{
    kept = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(mmap(NULL, 2 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 2 << 20);
    kept = mmap(NULL, 8 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* 20 MB in small blocks. */
static FRAME void churn(void)
{
    for (int i = 0; i < 20000; i++)
        free(kept = malloc(1000));
}

static void *hoarded;

static FRAME void hoard(void)
{
    hoarded = malloc(9000);
}

static FRAME void give_back(void)
{
    free(hoarded);
}

static FRAME void *in_thread(void *given)
{
    free(given);
    kept = malloc(7000);
    return NULL;
}

static FRAME void thread(void)
{
    pthread_t other;
    pthread_create(&other, NULL, in_thread, malloc(5000));
    pthread_join(other, NULL);
}

/* A child has its probes a moment after its birth, so this one goes on for a while. */
static FRAME void child(void)
{
    if (fork() != 0) {
        wait(NULL);
        return;
    }
    for (int i = 0; i < 150; i++) {
        kept = malloc(3000);
        usleep(10000);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"family", family}, {"grow", grow},   {"map", map},     {"churn", churn},
                  {"thread", thread}, {"child", child}, {"hoard", hoard}, {"give_back", give_back}};
    int waits = argc > 1 && strcmp(argv[1], "wait") == 0;
    char byte;
    if (waits && (write(STDOUT_FILENO, "\n", 1) != 1 || read(open("go", O_RDONLY), &byte, 1) != 1))
        return 1;
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
            if (strcmp(argv[i], scenes[j].name) == 0)
                scenes[j].run();
    if (waits && close(open("done", O_WRONLY)) == 0)
        pause();
    return 0;
}
