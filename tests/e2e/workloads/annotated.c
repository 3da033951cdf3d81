/* `annotated MS SCENARIO...`: code with the things that a listing must name or survive. */
#include "burn.h"

long counter;

FRAME static void apple(long ms)
{
    burn(ms);
}

FRAME static void pear(long ms)
{
    burn(ms);
}

static void (*volatile fruits[])(long) = {apple, apple, apple, pear};

FRAME static void dispatch(long ms)
{
    for (int i = 0; i < 4; i++) {
        counter++;
        fruits[i](ms / 4); /* through a pointer */
    }
    puts("all\tdone");
}

/* The bytes after the jump are no instruction. */
FRAME static void with_data(long ms)
{
    FOR_CPU_MS(ms) {
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("jmp 1f; .byte 0x06, 0x48, 0xb8; 1: pause");
    }
}

int main(__attribute__((unused)) int argc, char **argv)
{
    return run_scenarios((struct scenario[]){SCENARIO(dispatch), SCENARIO(with_data), {0}}, argv);
}
