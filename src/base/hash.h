/* Hash functions for tables in memory. Their values are never stored. */
#pragma once

#include "base/compiler.h"

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    /* The constants are the fractional bits of the golden ratio and of the square root of 2. */
    __uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0x6a09e667f3bcc909);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *bytes, size_t size);
__uint128_t hash_bytes_wide(const void *bytes, size_t size);
