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
    ADDRESS_REGIONS = 1 << 16,
    ADDRESS_REGION_BYTES = 1024,
    ADDRESS_PLACES = 15,
    ADDRESS_OVERFLOWED = 1 << ADDRESS_PLACES,
};

struct address_set {
    uint16_t counts[ADDRESS_REGIONS];                    /* with ADDRESS_OVERFLOWED if one had no place */
    uint16_t taken[ADDRESS_BUCKETS];                     /* a bit for each place, and ADDRESS_OVERFLOWED */
    const void *places[ADDRESS_PLACES][ADDRESS_BUCKETS]; /* this way round, a small set touches few pages */
    bool is_unsure_of_all;
};

enum address_presence {
    ADDRESS_ABSENT,
    ADDRESS_PRESENT,
    ADDRESS_UNSURE,
};

/* Not a hash: the counts for a heap that is in use should take few lines of the processor's cache. */
HOOK_INLINE uint64_t address_region(const void *address)
{
    return (uintptr_t)address / ADDRESS_REGION_BYTES % ADDRESS_REGIONS;
}

/* One load, which rules out nearly every address that is absent. */
HOOK_INLINE bool address_set_may_hold(const struct address_set *set, const void *address)
{
    return __atomic_load_n(&set->counts[address_region(address)], __ATOMIC_RELAXED);
}

/* The address is not NULL. */
void address_set_add(struct address_set *set, const void *address);
enum address_presence address_set_remove(struct address_set *set, const void *address);

/* Makes it unsure of every address. */
void address_set_overflow(struct address_set *set);
