/* Spending a known amount of CPU time, however busy the machine is. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A function that keeps its own frame and name at every optimisation level. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, used, optimize("no-optimize-sibling-calls,no-reorder-blocks-and-partition")))
#endif

#define INLINE static inline __attribute__((always_inline))

/* Makes the compiler believe that `value`, and whatever it points to, is needed here. */
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

#define REQUIRE(condition)      \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            exit(99);           \
        }                       \
    } while (0)

INLINE int64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Repeats the next statement until this thread has used `ms` more milliseconds. */
#define FOR_CPU_MS(ms) for (int64_t end_ns = thread_cpu_ns() + (ms)*INT64_C(1000000); thread_cpu_ns() < end_ns;)

INLINE void burn(long ms)
{
    FOR_CPU_MS(ms) {
        for (int i = 0; i < 100000; i++)
            USE(i);
    }
}

struct scenario {
    const char *name;
    void (*run)(long ms);
};

#define SCENARIO(function) ((struct scenario){#function, function})

/* For `PROGRAM MS SCENARIO...`: runs each named scenario, called straight from main. */
INLINE int run_scenarios(const struct scenario *scenarios, char **argv)
{
    for (char **name = argv + 2; *name; name++) {
        const struct scenario *scenario = scenarios;
        while (scenario->name && strcmp(scenario->name, *name) != 0)
            scenario++;
        REQUIRE(scenario->name);
        scenario->run(atol(argv[1]));
    }
    return 0;
}
