/*
 * A set of addresses that threads share without a lock, provided that no two work on the same address at once.
 *
 * It has 65,536 buckets of 15 places. A bucket that has overflowed is unsure of all its addresses from then on: of
 * 300,000 addresses that happens to 2 buckets, and of 500,000 to 1 in 200. Zeroed, the set is empty.
 */
#pragma once

#include <stdint.h>

#include "hook/hook.h"

enum {
    ADDRESS_BUCKET_BITS = 16,
    ADDRESS_BUCKETS = 1 << ADDRESS_BUCKET_BITS,
    ADDRESS_PLACES = 15,
    ADDRESS_OVERFLOWED = 1 << ADDRESS_PLACES,
};

struct address_set {
    uint16_t taken[ADDRESS_BUCKETS];                     /* a bit for each place, and ADDRESS_OVERFLOWED */
    const void *places[ADDRESS_PLACES][ADDRESS_BUCKETS]; /* this way round, a small set touches few pages */
};

enum address_presence {
    ADDRESS_ABSENT,
    ADDRESS_PRESENT,
    ADDRESS_UNSURE,
};

HOOK_INLINE uint64_t address_bucket(const void *address)
{
    return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ADDRESS_BUCKET_BITS);
}

/* One load, which rules out nearly every address that is absent. */
HOOK_INLINE bool address_set_may_hold(const struct address_set *set, const void *address)
{
    return __atomic_load_n(&set->taken[address_bucket(address)], __ATOMIC_RELAXED);
}

/* The address is not NULL. */
void address_set_add(struct address_set *set, const void *address);
enum address_presence address_set_remove(struct address_set *set, const void *address);

/* Makes it unsure of every address. */
void address_set_overflow(struct address_set *set);
