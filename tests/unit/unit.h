/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

static inline void assert_ok(struct error *error)
{
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

/* Expects an error whose message holds `part`, and frees it. */
static inline void assert_error(struct error *error, const char *part)
{
    if (!error)
        fail_msg("expected an error with '%s'", part);
    else if (!strstr(error->message, part))
        fail_msg("expected '%s' in: %s", part, error->message);
    error_free(error);
}

/* SplitMix64, so that property tests are the same on every run. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}
