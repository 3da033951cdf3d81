/* Sorting by address, several times faster than qsort(). It is inline so that the size of an item is a constant. */
#pragma once

#include <string.h>

#include "base/cleanup.h"

enum {
    RADIX_BITS = 11,
    RADIX_LEAST_ITEMS = 64, /* fewer are sorted by insertion */
};

static inline uint64_t radix_key(const char *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof(key));
    return key;
}

static inline void radix_insert_all(const char *from, char *to, size_t count, size_t item_bytes)
{
    for (size_t end = 0; end < count * item_bytes; end += item_bytes) {
        size_t slot = end;
        while (slot && radix_key(to + slot - item_bytes) > radix_key(from + end))
            slot -= item_bytes;
        memmove(to + slot + item_bytes, to + slot, end - slot);
        memcpy(to + slot, from + end, item_bytes);
    }
}

static inline void radix_pass(const char *from, char *to, size_t count, size_t item_bytes, unsigned shift)
{
    const char *end = from + count * item_bytes;
    size_t next[1 << RADIX_BITS] = {0};
    for (const char *item = from; item < end; item += item_bytes)
        next[(radix_key(item) >> shift) % ARRAY_SIZE(next)]++;
    for (size_t digit = 0, total = 0; digit < ARRAY_SIZE(next); digit++) {
        total += next[digit];
        next[digit] = total - next[digit];
    }
    for (const char *item = from; item < end; item += item_bytes)
        memcpy(to + next[(radix_key(item) >> shift) % ARRAY_SIZE(next)]++ * item_bytes, item, item_bytes);
}

static inline bool radix_is_sorted(const char *items, size_t count, size_t item_bytes)
{
    for (size_t i = 1; i < count; i++) {
        if (radix_key(items + (i - 1) * item_bytes) > radix_key(items + i * item_bytes))
            return false;
    }
    return true;
}

/*
 * A stable sort of items that begin with a uint64_t, on the bits in which those differ: two passes for 4 MiB of code,
 * three for 8 GiB. False if memory runs out.
 */
MUST_CHECK static inline bool radix_sort(void *items, size_t count, size_t item_bytes)
{
    if (count < 2 || radix_is_sorted(items, count, item_bytes))
        return true;
    AUTO_FREE char *spare = malloc(count * item_bytes);
    if (!spare)
        return false;
    char *sorted = items;
    if (count < RADIX_LEAST_ITEMS) {
        radix_insert_all(items, sorted = spare, count, item_bytes);
    } else {
        uint64_t differing = 0;
        for (size_t i = 1; i < count; i++)
            differing |= radix_key(sorted + i * item_bytes) ^ radix_key(sorted);
        for (unsigned shift = 0; shift < 64 && differing >> shift; shift += RADIX_BITS) {
            char *to = sorted == spare ? items : spare;
            radix_pass(sorted, to, count, item_bytes, shift);
            sorted = to;
        }
    }
    if (sorted == spare)
        memcpy(items, spare, count * item_bytes);
    return true;
}

#define VECTOR_RADIX_SORT(vector) radix_sort((vector)->items, (vector)->count, sizeof(*(vector)->items))
