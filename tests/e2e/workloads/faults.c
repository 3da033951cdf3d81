/* Causes known numbers of page faults and of writes to one variable, from known stacks: faults COUNT SCENE... */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

#define PAGES_AT ((char *)0x10000000000)

static long count;
volatile long watched;

FRAME static void poke(volatile char *byte)
{
    *byte = 1;
}

static char *map_pages(long pages)
{
    size_t size = (size_t)(pages * getpagesize());
    char *memory = mmap(PAGES_AT, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

FRAME static void touch(long pages)
{
    char *memory = map_pages(pages);
    for (long i = 0; i < pages; i++)
        poke(memory + i * getpagesize() + 24);
}

FRAME static void once(void)
{
    touch(count);
}

FRAME static void *twice(void *unused)
{
    touch(2 * count);
    return unused;
}

FRAME static void thrice(void)
{
    touch(3 * count);
}

/* In this thread, in another, and in a child. */
FRAME static void family(void)
{
    once();
    pthread_t thread;
    pthread_create(&thread, NULL, twice, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        thrice();
        _exit(0);
    }
    wait(NULL);
}

FRAME static void often(void)
{
    for (int i = 0; i < 100; i++)
        touch(count);
}

/* The kernel takes these faults. */
FRAME static void receive(void)
{
    char *memory = map_pages(count);
    int fd = open("/dev/zero", O_RDONLY);
    for (long i = 0; i < count; i++) {
        if (read(fd, memory + i * getpagesize(), 8) != 8)
            abort();
    }
}

FRAME static void scribble(void)
{
    for (long i = 0; i < count; i++)
        watched = i;
}

static void move_to(const cpu_set_t *allowed, int skipped)
{
    int cpu = 0;
    while (!CPU_ISSET(cpu, allowed) || skipped--)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof(one), &one))
        abort();
}

/* On the first of its CPUs, and then on the second. */
FRAME static void roam(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    move_to(&allowed, 0);
    once();
    move_to(&allowed, 1);
    thrice();
}

FRAME static void await_input(void)
{
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

int main(int argument_count, char **arguments)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"once", once},         {"family", family}, {"often", often},      {"receive", receive},
                  {"scribble", scribble}, {"roam", roam},     {"await", await_input}};
    count = atol(arguments[1]);
    for (int i = 2; i < argument_count; i++) {
        for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++) {
            if (strcmp(arguments[i], scenes[j].name) == 0)
                scenes[j].play();
        }
    }
    return 0;
}
