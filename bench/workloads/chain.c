/*
 * chain ROUNDS: does fixed work at a depth of 35 frames, and prints the seconds that it took. The frames are glibc's
 * three, main, 30 links that are all different functions, and the leaf.
 */
#include "burn.h"

FRAME void leaf(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        uint64_t value = round;
        for (int i = 0; i < 250000; i++) {
            value = value * 6364136223846793005 + 1;
            USE(value);
        }
    }
}

#define LINK(name, callee, frame_bytes) \
    FRAME void name(long rounds)        \
    {                                   \
        char bytes[frame_bytes];        \
        USE(bytes);                     \
        callee(rounds);                 \
    }

#define FIVE_LINKS(name, callee) \
    LINK(name##4, callee, 8)     \
    LINK(name##3, name##4, 24)   \
    LINK(name##2, name##3, 56)   \
    LINK(name##1, name##2, 200)  \
    LINK(name, name##1, 40)

FIVE_LINKS(sixth, leaf)
FIVE_LINKS(fifth, sixth)
FIVE_LINKS(fourth, fifth)
FIVE_LINKS(third, fourth)
FIVE_LINKS(second, third)
FIVE_LINKS(first, second)

FRAME int main(int argc, char **argv)
{
    struct timespec start, end;
    REQUIRE(argc == 2);
    clock_gettime(CLOCK_MONOTONIC, &start);
    first(atol(argv[1]));
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.6f\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
