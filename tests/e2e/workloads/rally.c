/* rally N: two threads on one CPU pass a byte there and back N times. Prints how many nanoseconds that took. */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "burn.h"

static int there[2], back[2];
static long rounds;

static void *answer(void *unused)
{
    char byte;
    pthread_setname_np(pthread_self(), "partner");
    for (long i = 0; i < rounds; i++)
        REQUIRE(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
    return unused;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(argc == 2 && sched_setaffinity(0, sizeof(one), &one) == 0 && pipe(there) == 0 && pipe(back) == 0);
    rounds = atol(argv[1]);
    pthread_t partner;
    REQUIRE(pthread_create(&partner, NULL, answer, NULL) == 0);

    char byte = 0;
    int64_t start_ns = now_ns();
    for (long i = 0; i < rounds; i++)
        REQUIRE(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
    printf("%ld\n", now_ns() - start_ns);
    return pthread_join(partner, NULL);
}
