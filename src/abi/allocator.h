/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What user space tells the uprobes of each place in an allocator, and the table of blocks that they keep. */
#pragma once

#include "abi/types.h"

/*
 * In the order of attaching, so that no allocation is seen before its return and its freeing can be. From SITE_FREE on,
 * each is the start of a function, and is named for one with the same arguments.
 */
enum site_kind {
    SITE_RETURN,          /* a return instruction, of any of the others or of what they jump to */
    SITE_RETURN_ARGUMENT, /* a jump to a function that will return its first argument */
    SITE_EARLY_RETURN,    /* a jump after which, on some condition, the function has only to return */
    SITE_FREE,
    SITE_MUNMAP,
    SITE_REALLOC,
    SITE_MALLOC,
    SITE_NEW,
    SITE_CALLOC,
    SITE_MEMALIGN,
    SITE_POSIX_MEMALIGN,
    SITE_MMAP,
};

enum {
    SITE_KIND_BITS = 8,
    SITE_REACH_BITS = 28,
    SITE_REACH_LIMIT = (1 << SITE_REACH_BITS) - 1,
};

/* A probe's cookie. Callers within so many bytes before and after the site are in the allocator's own library. */
ABI_INLINE uint64_t site_cookie(enum site_kind kind, uint64_t before, uint64_t after)
{
    return kind | before << SITE_KIND_BITS | after << (SITE_KIND_BITS + SITE_REACH_BITS);
}

ABI_INLINE enum site_kind site_kind_of(uint64_t cookie)
{
    return (enum site_kind)(cookie % (1 << SITE_KIND_BITS));
}

ABI_INLINE bool site_is_own_call(uint64_t cookie, uint64_t site, uint64_t caller)
{
    uint64_t before = cookie >> SITE_KIND_BITS & SITE_REACH_LIMIT, after = cookie >> (SITE_KIND_BITS + SITE_REACH_BITS);
    return caller - (site - before) < before + after;
}

enum {
    CONDITION_ALWAYS = 16 /* the others, and the registers, are numbered as in instructions */
};

struct early_return {
    uint8_t condition, result_register;
    uint16_t popped_bytes; /* from the stack pointer to the return address */
};

ABI_INLINE uint64_t early_return_cookie(struct early_return early)
{
    return SITE_EARLY_RETURN | (uint64_t)early.condition << 8 | (uint64_t)early.result_register << 16 |
           (uint64_t)early.popped_bytes << 24;
}

ABI_INLINE struct early_return early_return_of(uint64_t cookie)
{
    return (struct early_return){(uint8_t)(cookie >> 8), (uint8_t)(cookie >> 16), (uint16_t)(cookie >> 24)};
}

/* Conditions come in pairs, of which the second is the opposite of the first. */
ABI_INLINE bool x86_condition_holds(uint8_t condition, uint64_t flags)
{
    uint64_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    uint64_t overflow = flags >> 11 & 1, less = sign ^ overflow;
    uint64_t pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | parity << 5 | less << 6 |
                     (less | zero) << 7 | 1 << CONDITION_ALWAYS / 2;
    return (pairs >> (condition / 2 & 15) ^ condition) & 1;
}

struct block_key {
    uint64_t space_id, address;
};

/* By this, user space clears out the blocks of programs that have ended. */
struct block_owner {
    uint64_t time_ns, pid;
};

/* An exponential variate of the given mean, rounded down, from 32 random bits. There is no floating point in BPF. */
ABI_INLINE uint64_t exponential_gap(uint32_t random, uint64_t mean)
{
    enum {
        FRACTION_BITS = 20,
        LN_2 = 726817 /* in the same fixed point */
    };
    uint64_t mantissa = random | 1, log = 31;
    for (uint32_t shift = 16; shift; shift /= 2) {
        uint64_t by = (((mantissa >> (32 - shift)) - 1) >> 63) * shift;
        mantissa <<= by;
        log -= by;
    }
    /* Squaring doubles the logarithm, and so brings out its next bit. */
    for (uint32_t i = 0; i < FRACTION_BITS; i++) {
        mantissa = mantissa * mantissa >> 31;
        log = log << 1 | mantissa >> 32;
        mantissa >>= mantissa >> 32;
    }
    uint64_t gap = (((uint64_t)32 << FRACTION_BITS) - log) * LN_2 >> FRACTION_BITS;
    return gap * (mean >> FRACTION_BITS) + (gap * (mean % (1 << FRACTION_BITS)) >> FRACTION_BITS);
}
