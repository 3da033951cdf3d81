/* `folds MS`: one physical function, whose inlined kernel runs three quarters of the time under parse. */
#include "burn.h"

INLINE void kernel(void)
{
    for (volatile int i = 0; i < 100000; i++) /* hot */
        continue;
}

INLINE void parse(long ms)
{
    FOR_CPU_MS(ms)
        kernel(); /* from parse */
}

INLINE void check(long ms)
{
    FOR_CPU_MS(ms)
        kernel();
}

FRAME static void physical(long ms)
{
    for (long done = 0; done < ms; done += 100) {
        parse(75);
        check(25);
    }
}

FRAME int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    physical(atol(argv[1]));
    return 0;
}
