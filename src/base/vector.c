#include "base/vector.h"

#include <string.h>

bool vector_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t item_bytes)
{
    size_t needed;
    if (__builtin_add_overflow(count, extra, &needed))
        return false;
    size_t grown = MAX(needed, *capacity + *capacity / 2 + 8);

    void *items;
    memcpy(&items, items_pointer, sizeof(items));
    items = reallocarray(items, grown, item_bytes);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = grown;
    return true;
}

void vector_deinit(void *vector)
{
    VECTOR(void) any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}
