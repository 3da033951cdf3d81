#include "base/index.h"

#include <stdlib.h>

void index_deinit(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}

static void place(struct index *index, struct index_slot added)
{
    size_t slot = added.hash & (index->capacity - 1);
    while (index->slots[slot].row_plus_one)
        slot = (slot + 1) & (index->capacity - 1);
    index->slots[slot] = added;
    index->count++;
}

static bool grow(struct index *index)
{
    struct index grown = {.capacity = index->capacity ? index->capacity * 2 : 64};
    grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
    if (!grown.slots)
        return false;
    for (size_t slot = 0; slot < index->capacity; slot++) {
        if (index->slots[slot].row_plus_one)
            place(&grown, index->slots[slot]);
    }
    free(index->slots);
    *index = grown;
    return true;
}

bool index_add(struct index *index, uint64_t hash, size_t row)
{
    if (row >= INT32_MAX || (index->count >= index->capacity / 8 * 5 && !grow(index)))
        return false;
    place(index, (struct index_slot){.hash = (uint32_t)hash, .row_plus_one = (uint32_t)row + 1});
    return true;
}
