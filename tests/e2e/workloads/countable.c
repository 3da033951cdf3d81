/*
 * countable N [wait]: a thread that is there from the start, a later thread and a child each touch N fresh pages and
 * call getppid() N times. With `wait`, it says "ready", and they begin when a byte comes on standard input.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count;
static pthread_barrier_t start;

static void *work(void *waits)
{
    if (waits)
        pthread_barrier_wait(&start);
    size_t page = (size_t)getpagesize();
    volatile char *pages = mmap(NULL, (count + 1) * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, (count + 1) * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++) {
        pages[i * page] = 1;
        getppid();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    count = strtoul(argv[1], NULL, 10);
    pthread_t early, late;
    pthread_barrier_init(&start, NULL, 2);
    pthread_create(&early, NULL, work, &start);
    char go;
    if (argc > 2 && (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &go, 1) != 1))
        return 1;
    pthread_barrier_wait(&start);
    pthread_create(&late, NULL, work, NULL);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    if (fork() == 0)
        _exit(work(NULL) != NULL);
    return wait(NULL) < 0;
}
