/*
 * A thread allocates, while its key and its thread-local variables point at a page that another thread keeps taking
 * away. It is a program that passes for one with Go in it, or a library for Python to call.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    ALLOCATIONS = 20000,
};

const char go_marker __asm__("_cgo_topofstack") = 0;

static _Thread_local void *volatile locals[2];
static atomic_bool is_done;

static void *allocate(void *page)
{
    pthread_key_t key;
    if (pthread_key_create(&key, NULL) || pthread_setspecific(key, page))
        abort();
    locals[0] = locals[1] = page;
    for (int i = 0; i < ALLOCATIONS; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
    is_done = 1;
    return NULL;
}

int flicker(void)
{
    pthread_t thread;
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || pthread_create(&thread, NULL, allocate, page))
        abort();
    while (!is_done) {
        mprotect(page, PAGE_BYTES, PROT_NONE);
        mprotect(page, PAGE_BYTES, PROT_READ);
    }
    return pthread_join(thread, NULL);
}

int main(void)
{
    return flicker();
}
