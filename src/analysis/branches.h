/*
 * The branch records of a view's samples, added up. A record is of a branch that was taken, so from one's target to the
 * next one's source the CPU ran straight on: that stretch is a block. Each record counts once, whatever its sample
 * weighs.
 */
#pragma once

#include "analysis/view.h"

enum {
    MAX_BLOCK_BYTES = 64 * KIB
};

struct branch_counts {
    uint64_t taken;
    uint64_t judged, mispredicted; /* of those; the first is how often the CPU said either way */
};

struct block_counts {
    uint64_t runs;
    uint64_t timed, cycles; /* the runs whose cycles the CPU gave, and their sum */
};

struct branch_row {
    uint32_t from, to; /* locations */
    uint8_t kind;
    struct branch_counts counts;
};

struct block_row {
    uint32_t start, end; /* locations in one binary, of its first instruction and of its last */
    struct block_counts counts;
};

/* A zeroed table may be given to branch_table_deinit(). */
struct branch_table {
    const struct view *view;
    VECTOR(struct branch_row) branches; /* the most taken first */
    VECTOR(struct block_row) blocks;    /* the most cycles first, and then the most runs */
    struct branch_counts all_branches;
    struct block_counts all_blocks;
    uint64_t samples;      /* that have records */
    uint64_t broken_pairs; /* neighbouring records that no block can lie between, as after an interrupt */
};

/* Where the view hides the kernel, branches with an end in it are left out. */
MUST_CHECK struct error *branch_table_init(struct branch_table *table, const struct view *view);
void branch_table_deinit(struct branch_table *table);

/* Fails unless some sample of the view's metric has records, selected or not, and says how to get them. */
MUST_CHECK struct error *branches_require(const struct view *view);

/* A stable identifier, such as "conditional"; NULL if it is not known. */
const char *branch_kind_name(uint8_t kind);
