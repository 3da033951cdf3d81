/* Locks that many threads want at once. The argument chooses which. It prints "NAME NANOSECONDS" for what it measures.
 */
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include "scenes.h"

enum {
    THREADS = 4,
    ROUNDS = 12
};

static pthread_mutex_t queue_lock;
static int wanting;
static long long blocked_ns, caused_ns[2], until_ns;

/* A holder is the cause of all the waiting that goes on until it lets go. */
static inline __attribute__((always_inline)) void hold_queue(int kind, int ms)
{
    static long long released_ns;
    __atomic_add_fetch(&wanting, 1, __ATOMIC_RELAXED);
    long long before_ns = blocked_clock_ns();
    pthread_mutex_lock(&queue_lock);
    blocked_ns += blocked_clock_ns() - before_ns;
    released_ns = released_ns ? released_ns : now_ns(CLOCK_MONOTONIC);
    usleep(ms * 1000);
    long long now = now_ns(CLOCK_MONOTONIC);
    caused_ns[kind] += (now - released_ns) * __atomic_sub_fetch(&wanting, 1, __ATOMIC_RELAXED);
    released_ns = now;
    pthread_mutex_unlock(&queue_lock);
    usleep(1000);
}

static __attribute__((noinline)) void hold_long(void)
{
    hold_queue(0, 24);
}

static __attribute__((noinline)) void hold_briefly(void)
{
    hold_queue(1, 4);
}

static void *join_convoy(void *number)
{
    for (int i = 0; i < ROUNDS; i++)
        number ? hold_briefly() : hold_long();
    return NULL;
}

static __attribute__((noinline)) void *remap(void *unused)
{
    while (now_ns(CLOCK_MONOTONIC) < until_ns)
        munmap(mmap(NULL, 32 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               32 << 20);
    return unused;
}

static __attribute__((noinline)) void *allocate(void *unused)
{
    while (now_ns(CLOCK_MONOTONIC) < until_ns) {
        void *volatile block = malloc(4096);
        free(block);
    }
    return unused;
}

static int visit_slowly(struct dl_phdr_info *info, size_t size, void *unused)
{
    usleep(20 * 1000);
    return 1;
}

static __attribute__((noinline)) void *list_libraries(void *unused)
{
    while (now_ns(CLOCK_MONOTONIC) < until_ns)
        dl_iterate_phdr(visit_slowly, NULL);
    return unused;
}

static __attribute__((noinline)) void *write_through(void *unused)
{
    static char page[4096] = {1};
    int fd = open("journal", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (int i = 0; i < 10 * ROUNDS && now_ns(CLOCK_MONOTONIC) < until_ns; i++)
        if (write(fd, page, sizeof(page)) < 0 || fsync(fd))
            abort();
    return unused;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    void *(*run)(void *) = !strcmp(mode, "mmap")     ? remap
                           : !strcmp(mode, "malloc") ? allocate
                           : !strcmp(mode, "loader") ? list_libraries
                           : !strcmp(mode, "fsync")  ? write_through
                                                     : join_convoy;
    mallopt(M_ARENA_MAX, 1);
    until_ns = now_ns(CLOCK_MONOTONIC) + 400 * 1000000LL;
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("blocked %lld\nhold_long %lld\nhold_briefly %lld\n", blocked_ns, caused_ns[0], caused_ns[1]);
}
