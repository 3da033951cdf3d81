/* garbage MS SCENARIO...: spins with the stack and frame pointers aimed at nonsense. */
#include "burn.h"

enum {
    WORDS = 16 * 1024
};
static uint64_t words[WORDS];

/* Its CFI claims an ordinary leaf, which is a lie while it counts down. */
void spin_on(void *stack, int count);
__asm__(".pushsection .text\n"
        ".type spin_on, @function\n"
        "spin_on: .cfi_startproc\n"
        "   mov %rsp, %r8; mov %rbp, %r9; mov %rdi, %rsp; mov %rdi, %rbp\n"
        "1: dec %esi; jnz 1b\n"
        "   mov %r8, %rsp; mov %r9, %rbp; ret\n"
        ".cfi_endproc\n"
        ".size spin_on, . - spin_on\n"
        ".popsection");

static void spin(void *stack, long ms)
{
    FOR_CPU_MS(ms)
        spin_on(stack, 2000000);
}

static void fill(uint64_t value)
{
    for (int i = 0; i < WORDS; i++)
        words[i] = value;
}

FRAME void random_words(long ms)
{
    for (int i = 0; i < WORDS; i++)
        words[i] = (uint64_t)mrand48() << 32 ^ lrand48();
    spin(words, ms);
}

FRAME void zeros(long ms)
{
    fill(0);
    spin(words, ms);
}

FRAME void pointer_cycle(long ms)
{
    fill((uintptr_t)words);
    spin(words, ms);
}

FRAME void endless_returns(long ms)
{
    fill((uintptr_t)spin_on + 4);
    spin(words, ms);
}

FRAME void unmapped(long ms)
{
    spin((void *)8, ms);
}

FRAME void kernel_address(long ms)
{
    spin((void *)-4096L, ms);
}

FRAME int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(random_words),
        SCENARIO(zeros),
        SCENARIO(pointer_cycle),
        SCENARIO(endless_returns),
        SCENARIO(unmapped),
        SCENARIO(kernel_address),
        {0},
    };
    REQUIRE(argc > 2);
    return run_scenarios(scenarios, argv);
}
