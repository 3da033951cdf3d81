/* The greatest common divisor. */
#pragma once

#include <stdint.h>

/* With 0 it is the other number. */
static inline uint64_t divisor_in_common(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
