#include "native.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NO_TAIL_CALL() __asm__ volatile("")

void calledBack(void);

static long napped_ms;
static void *volatile block;

long native_cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 + napped_ms;
}

__attribute__((noinline)) void native_spin(void)
{
    for (int i = 0; i < 3000000; i++)
        __asm__ volatile("");
}

void native_call_back(void)
{
    calledBack();
    native_spin();
    NO_TAIL_CALL();
}

static void *native_worker(void *nothing)
{
    calledBack();
    return nothing;
}

void native_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, native_worker, NULL) == 0)
        pthread_join(thread, NULL);
}

void native_nap(void)
{
    usleep(30000);
    napped_ms += 30;
}

void native_allocate(void)
{
    block = malloc(64 << 20);
}
