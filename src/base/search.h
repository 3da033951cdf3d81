/* Binary search in a vector that is sorted by a 64-bit field. */
#pragma once

#include <string.h>

#include "base/compiler.h"

/* How many items have `field` at most `limit`, which is the index of the first that has more. */
#define VECTOR_COUNT_UP_TO(vector, field, limit)                                                 \
    ({                                                                                           \
        _Static_assert(sizeof((vector)->items->field) == sizeof(uint64_t), "a key has 64 bits"); \
        search_count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items),           \
                           offsetof(__typeof__(*(vector)->items), field), limit);                \
    })

static inline size_t search_count_up_to(const void *items, size_t count, size_t item_bytes, size_t key_offset,
                                        uint64_t limit)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t key;
        memcpy(&key, (const char *)items + middle * item_bytes + key_offset, sizeof(key));
        if (key <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
