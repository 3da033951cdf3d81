/*
 * stubs MS: spends MS in each of two of the linker's stubs. Build it with -fno-builtin.
 * Some processors hardly ever take an interrupt at a stub's one jump, so each is made to jump to itself.
 */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "burn.h"

enum {
    STUB_BYTES = 16,
    JUMP_BYTES = 6,
    PAGE_BYTES = 4096,
};

#define STUB_OF(function)                                         \
    ({                                                            \
        const uint8_t *stub;                                      \
        __asm__("lea " #function "@PLT(%%rip), %0" : "=r"(stub)); \
        stub;                                                     \
    })

static sigjmp_buf escape;
static const void **volatile diverted_slot;
static const void *volatile true_target;

/* The word that the stub's `jmp *disp32(%rip)` goes through. */
static const void **slot_of(const uint8_t *stub)
{
    const uint8_t *jump = stub;
    while (jump[0] != 0xff || jump[1] != 0x25)
        REQUIRE(++jump < stub + STUB_BYTES);
    int32_t displacement;
    memcpy(&displacement, jump + 2, sizeof(displacement));
    return (const void **)(jump + JUMP_BYTES + displacement);
}

static void release(int signal_number)
{
    *diverted_slot = true_target;
    siglongjmp(escape, signal_number);
}

static void divert(const uint8_t *stub, long ms)
{
    diverted_slot = slot_of(stub);
    true_target = *diverted_slot;
    char *page = (char *)diverted_slot - (uintptr_t)diverted_slot % PAGE_BYTES;
    REQUIRE(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0);
    REQUIRE(signal(SIGPROF, release) != SIG_ERR);
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {ms / 1000, ms % 1000 * 1000}}, NULL) == 0);
    *diverted_slot = stub;
}

static FRAME void measure(const char *text)
{
    USE(strlen(text));
}

static FRAME void search(const char *text)
{
    USE(strchr(text, 'a'));
}

FRAME int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    /* Taking its address too moves a function's stub to .plt.got. */
    USE(&strchr);
    if (!sigsetjmp(escape, 1)) {
        divert(STUB_OF(strlen), strtol(argv[1], NULL, 10));
        measure("a");
    }
    if (!sigsetjmp(escape, 1)) {
        divert(STUB_OF(strchr), strtol(argv[1], NULL, 10));
        search("a");
    }
    return 0;
}
