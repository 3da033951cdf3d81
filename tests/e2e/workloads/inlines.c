/* Nested inlined calls, a cold part, and a function for the linker to discard. Valid as C and as C++. */
#include <stdio.h>
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

static volatile unsigned sink;

INLINE void innermost(unsigned value)
{
    sink = value * 31;
}

INLINE void middle(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        innermost(i + sink);
    if (sink == 12345)
        abort();
}

void outer(unsigned count);
__attribute__((noinline)) void outer(unsigned count)
{
    middle(count);
    puts("between");
    middle(count / 2);
}

void never_called(void);
void never_called(void)
{
    middle(7);
}

int main(int argc, char **argv)
{
    outer((unsigned)argc);
    middle((unsigned)argv[0][0]);
    return 0;
}
