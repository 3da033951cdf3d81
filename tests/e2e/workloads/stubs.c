/* stubs MS: makes calls so short that much of their time is in the linker's stubs. Build it with -fno-builtin. */
#include "burn.h"

enum {
    CALLS = 100000
};

static FRAME void measure(const char *text)
{
    for (int i = 0; i < CALLS; i++)
        USE(strlen(text));
}

static FRAME void search(const char *text)
{
    for (int i = 0; i < CALLS; i++)
        USE(strchr(text, 'a'));
}

FRAME int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    /* Taking its address too moves a function's stub to .plt.got. */
    USE(&strchr);
    for (long ms = strtol(argv[1], NULL, 10); clock() < ms * (CLOCKS_PER_SEC / 1000);) {
        measure("a");
        search("a");
    }
    return 0;
}
