/* branchy ROUNDS: a branch that is nearly always taken, an inlined call, and a call through a pointer. Also C++. */
#include <stdlib.h>

typedef unsigned long word;

static inline __attribute__((always_inline)) word scramble(word value)
{
    return value * 6364136223846793005UL + (value >> 29);
}

__attribute__((noinline)) word usual(word value)
{
    return scramble(scramble(value)) / (value | 1) + value * 3;
}

__attribute__((noinline)) word rare(word value)
{
    return value / 3;
}

word (*volatile step)(word) = usual;

__attribute__((noinline)) word churn(word rounds)
{
    word value = 1;
    for (word i = 0; i < rounds; i++) {
        if (value + i == 0)
            value = rare(value + rounds) + 1;
        else
            value = step(value) + i;
        value = scramble(value);
    }
    return value;
}

int main(int count, char **arguments)
{
    return count == 2 && churn(strtoul(arguments[1], NULL, 10)) == 42;
}
