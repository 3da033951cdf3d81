/* What was live at the end, or before the teardown of its process, by site. Each has a verdict on its growth. */
#pragma once

#include "analysis/growth.h"
#include "analysis/sited_heap.h"

struct leak {
    struct heap_place place;
    enum growth_verdict verdict;
    uint32_t
        stacks;  /* above 1 if it sums sites that end in one frame and each had too few samples; it has the largest */
    uint32_t id; /* from 1, as in `block_leaks`; those that are growing have the lowest */
    struct growth growth;
    double torn_down_bytes; /* the part of what is live that a teardown then freed */
};

struct leak_sum {
    size_t rows;
    struct estimate live, rate;
};

/* Refers to its heap. A zeroed table may be given to leak_table_deinit(). */
struct leak_table {
    const struct sited_heap *heap;
    VECTOR(struct leak) rows; /* by verdict; then the fastest first, or the largest of those that do not rise */
    struct leak_sum sums[VERDICT_COUNT];
    struct estimate live;
    double torn_down_bytes; /* of all rows */
    uint64_t teardown_ns;   /* the longest of a selected process, which is no part of its span; or 0 */
    uint64_t span_ns;       /* the longest for which a selected process was seen */
    uint32_t *block_leaks;  /* for each block of the heap's profile, the id of its row, or 0 */
};

/* Adds sites to the heap. */
MUST_CHECK struct error *leak_table_init(struct leak_table *table, struct sited_heap *heap);
void leak_table_deinit(struct leak_table *table);

static inline bool verdict_rises(enum growth_verdict verdict)
{
    return verdict == VERDICT_GROWING || verdict == VERDICT_UNSURE;
}

static inline bool leak_table_is_too_short(const struct leak_table *table)
{
    return table->span_ns < GROWTH_LEAST_SPAN_NS;
}

/* The bytes a second at which a leak of small blocks is expected to have just enough samples; 0 if there is no limit.
 */
double leak_table_least_rate(const struct leak_table *table);
