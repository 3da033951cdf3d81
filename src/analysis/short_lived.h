/* The sites whose blocks are freed within moments: candidates for the stack, a pool, or a buffer that is kept. */
#pragma once

#include "analysis/sited_heap.h"
#include "base/clock.h"

#define SHORT_LIFE_NS MILLISECOND_NS

struct short_lived_sums {
    struct estimate calls, bytes; /* of the blocks that lasted less than SHORT_LIFE_NS */
    double all_calls;             /* with those of the others */
};

struct short_lived {
    struct heap_place place;
    struct short_lived_sums sums;
    uint64_t size_bytes, lifetime_ns; /* the medians, by calls */
};

/* Refers to its heap. A zeroed table may be given to short_lived_table_deinit(). */
struct short_lived_table {
    const struct sited_heap *heap;
    VECTOR(struct short_lived) rows; /* the most calls first, or the most bytes */
    struct short_lived_sums sums;
};

MUST_CHECK struct error *short_lived_table_init(struct short_lived_table *table, const struct sited_heap *heap,
                                                bool by_bytes);
void short_lived_table_deinit(struct short_lived_table *table);
