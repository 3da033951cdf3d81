/* Says that it is ready, then allocates and frees for ever. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile sink;

__attribute__((noipa)) static void grab(void)
{
    free(sink = malloc(1 << 16));
    sink = NULL;
}

int main(void)
{
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    for (;;)
        grab();
}
