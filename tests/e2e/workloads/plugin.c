/* A library for loader.c. Those built with another NAME and FRAME_BYTES have other rules at the same addresses. */
#include <stdlib.h>

__attribute__((noinline)) void NAME(void)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    void *volatile block = malloc(1000);
    free(block);
    frame[1] = frame[0];
}

void library_run(long calls)
{
    for (volatile long i = 0; i < calls; i++)
        NAME();
}
