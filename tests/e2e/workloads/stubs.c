/* stubs MS: makes calls so short that much of their time is in the linker's stubs. Build it with -fno-builtin. */
#include "burn.h"

enum {
    CALLS = 1000,
    TABLE_REACH_BYTES = 256,
    CACHE_LINE_BYTES = 64,
};

extern const char offset_table[] __asm__("_GLOBAL_OFFSET_TABLE_");

/* Some processors never take an interrupt at a stub's one jump, unless that has to wait for its target's address. */
static inline void evict_offset_table(void)
{
    for (int at = -TABLE_REACH_BYTES; at < TABLE_REACH_BYTES; at += CACHE_LINE_BYTES)
        __builtin_ia32_clflush(offset_table + at);
    __builtin_ia32_mfence();
}

static FRAME void measure(const char *text)
{
    for (int i = 0; i < CALLS; i++) {
        evict_offset_table();
        USE(strlen(text));
    }
}

static FRAME void search(const char *text)
{
    for (int i = 0; i < CALLS; i++) {
        evict_offset_table();
        USE(strchr(text, 'a'));
    }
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
