/* generated MS SCENARIO...: runs code made at run time, which has frame pointers and no CFI. */
#include <sys/mman.h>

#include "burn.h"

static void *install(const unsigned char *code, size_t size)
{
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    memcpy(page, code, size);
    REQUIRE(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
    return page;
}

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME void through_generated(long ms)
{
    static const unsigned char code[] = {
        0x55,                   /* push %rbp */
        0x48, 0x89, 0xe5,       /* mov %rsp, %rbp */
        0x48, 0x83, 0xec, 0x40, /* sub $64, %rsp */
        0xff, 0xd6,             /* call *%rsi */
        0xc9,                   /* leave */
        0xc3,                   /* ret */
    };
    void (*call)(long, void (*)(long)) = install(code, sizeof(code));
    call(ms, crunch);
}

FRAME void inside_generated(long ms)
{
    static const unsigned char code[] = {
        0x55,             /* push %rbp */
        0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
        0xff, 0xcf,       /* 1: dec %edi */
        0x75, 0xfc,       /* jnz 1b */
        0x5d,             /* pop %rbp */
        0xc3,             /* ret */
    };
    void (*count_down)(int) = install(code, sizeof(code));
    FOR_CPU_MS(ms)
        count_down(1000000);
}

FRAME int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(through_generated), SCENARIO(inside_generated), {0}};
    REQUIRE(argc > 2);
    return run_scenarios(scenarios, argv);
}
