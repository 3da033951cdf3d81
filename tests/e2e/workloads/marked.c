/*
 * marked: reads a marker from its input, and fills its stack and heap with it while it runs, allocates and sleeps.
 * The marker is in no file, so a profile could have it only from memory.
 */
#include <unistd.h>

#include "burn.h"

static char marker[16];

INLINE void fill(char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = marker[i % sizeof(marker)];
    USE(bytes);
}

FRAME void work(void)
{
    char local[2048];
    fill(local, sizeof(local));
    char *block = malloc(8 << 20);
    REQUIRE(block);
    fill(block, 4096);
    burn(30);
    usleep(30000);
    free(block);
}

FRAME int main(void)
{
    char local[2048];
    REQUIRE(read(STDIN_FILENO, marker, sizeof(marker)) == sizeof(marker));
    fill(local, sizeof(local));
    for (int i = 0; i < 3; i++)
        work();
    return 0;
}
