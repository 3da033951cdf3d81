/*
 * allocate loop PAIRS: that many of malloc and free, and prints the time taken.
 * allocate sites BYTES: that much at each of five sites, in turn, whose blocks differ in size.
 */
#include "burn.h"

INLINE void allocate(size_t size)
{
    void *block = malloc(size);
    USE(block);
    free(block);
}

static FRAME void loop(long pairs)
{
    for (long i = 0; i < pairs; i++)
        allocate(64);
}

enum {
    TURN_BYTES = 4 << 20
};

#define SITE(size)                                  \
    static FRAME void site_##size(void)             \
    {                                               \
        for (int i = 0; i < TURN_BYTES / size; i++) \
            allocate(size);                         \
    }

SITE(16)
SITE(1024)
SITE(65536)
SITE(524288)
SITE(4194304)

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    double start = seconds();
    if (strcmp(argv[1], "loop") == 0)
        loop(atol(argv[2]));
    for (long left = strcmp(argv[1], "sites") == 0 ? atol(argv[2]) : 0; left > 0; left -= TURN_BYTES) {
        site_16();
        site_1024();
        site_65536();
        site_524288();
        site_4194304();
    }
    printf("seconds: %f\n", seconds() - start);
}
