#include "hook/address_set.h"

#include <stddef.h>

static uint64_t address_bucket(const void *address)
{
    return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ADDRESS_BUCKET_BITS);
}

/* The place that has the address, or -1. */
static int find_place(const struct address_set *set, uint64_t bucket, unsigned taken, const void *address)
{
    for (unsigned left = taken & ~(unsigned)ADDRESS_OVERFLOWED; left; left &= left - 1) {
        int place = __builtin_ctz(left);
        if (__atomic_load_n(&set->places[place][bucket], __ATOMIC_RELAXED) == address)
            return place;
    }
    return -1;
}

void address_set_add(struct address_set *set, const void *address)
{
    if (set->is_unsure_of_all)
        return;
    uint64_t bucket = address_bucket(address);
    uint16_t taken = __atomic_load_n(&set->taken[bucket], __ATOMIC_ACQUIRE);
    if (find_place(set, bucket, taken, address) >= 0)
        return;
    while (!(taken & ADDRESS_OVERFLOWED)) {
        int place = __builtin_ctz(~(unsigned)taken); /* past the last place is the bit for an overflow */
        if (!__atomic_compare_exchange_n(&set->taken[bucket], &taken, (uint16_t)(taken | 1U << place), true,
                                         __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
            continue;
        if (place == ADDRESS_PLACES)
            break;
        __atomic_store_n(&set->places[place][bucket], address, __ATOMIC_RELAXED);
        __atomic_fetch_add(&set->counts[address_region(address)], 1, __ATOMIC_RELAXED);
        return;
    }
    uint16_t *count = &set->counts[address_region(address)];
    if (!(__atomic_load_n(count, __ATOMIC_RELAXED) & ADDRESS_OVERFLOWED))
        __atomic_fetch_or(count, ADDRESS_OVERFLOWED, __ATOMIC_RELAXED);
}

enum address_presence address_set_remove(struct address_set *set, const void *address)
{
    if (set->is_unsure_of_all)
        return ADDRESS_UNSURE;
    uint64_t bucket = address_bucket(address);
    unsigned taken = __atomic_load_n(&set->taken[bucket], __ATOMIC_ACQUIRE);
    int place = find_place(set, bucket, taken, address);
    if (place < 0)
        return taken & ADDRESS_OVERFLOWED ? ADDRESS_UNSURE : ADDRESS_ABSENT;
    __atomic_store_n(&set->places[place][bucket], NULL, __ATOMIC_RELAXED);
    __atomic_fetch_and(&set->taken[bucket], (uint16_t) ~(1U << place), __ATOMIC_RELEASE);
    __atomic_fetch_sub(&set->counts[address_region(address)], 1, __ATOMIC_RELAXED);
    return ADDRESS_PRESENT;
}

void address_set_overflow(struct address_set *set)
{
    set->is_unsure_of_all = true;
    for (size_t i = 0; i < ADDRESS_REGIONS; i++)
        __atomic_store_n(&set->counts[i], ADDRESS_OVERFLOWED, __ATOMIC_RELAXED);
}
