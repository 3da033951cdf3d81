/*
 * A hash index over a table that the caller keeps, for interning. It holds row numbers and hashes, and leaves the
 * comparison of rows to the caller:
 *
 *     struct index_probe probe = index_probe(&index, hash);
 *     for (uint32_t row; index_next(&index, &probe, &row);)
 *         if (same(&table[row], wanted))
 *             return row;
 *     ... append the row, then index_add(&index, hash, row) ...
 */
#pragma once

#include "base/compiler.h"

struct index_slot {
    uint32_t hash;
    uint32_t row_plus_one; /* 0 in a free slot */
};

/* A zeroed index is empty. */
struct index {
    struct index_slot *slots;
    size_t count, capacity;
};

struct index_probe {
    uint32_t hash;
    size_t slot;
};

void index_deinit(struct index *index);

static inline struct index_probe index_probe(const struct index *index, uint64_t hash)
{
    return (struct index_probe){.hash = (uint32_t)hash, .slot = (uint32_t)hash & (index->capacity - 1)};
}

/* Gives the next row that was added with the probe's hash. */
static inline bool index_next(const struct index *index, struct index_probe *probe, uint32_t *row_ret)
{
    while (index->count && index->slots[probe->slot].row_plus_one) {
        struct index_slot slot = index->slots[probe->slot];
        probe->slot = (probe->slot + 1) & (index->capacity - 1);
        if (slot.hash == probe->hash) {
            *row_ret = slot.row_plus_one - 1;
            return true;
        }
    }
    return false;
}

/* False when memory runs out, or when `row` is too large to hold. */
MUST_CHECK bool index_add(struct index *index, uint64_t hash, size_t row);
