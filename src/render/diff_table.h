/* The rows and cells of a comparison's two tables, for text and Markdown to lay out. */
#pragma once

#include "analysis/functions.h"
#include "render/diff_words.h"

enum diff_column {
    COLUMN_BASE,
    COLUMN_NEW,
    COLUMN_GROWTH,
    COLUMN_RELATIVE,
    COLUMN_LOW,
    COLUMN_HIGH,
    DIFF_COLUMN_COUNT
};

struct diff_row {
    const struct view_frame *frame;
    const struct change *change;
    uint32_t depth;
    char remark[32]; /* " (moved)", or how many rows with the same costs it stands for, or "" */
};

/* A zeroed table may be given to diff_table_deinit(). */
struct diff_table {
    const char *title;
    VECTOR(struct diff_row) rows; /* what grew, what shrank, then what is noise; each with the largest first */
    char rest[128];               /* a sentence on the rows that were left out, or "" */
};

/*
 * By total cost, it leaves out the functions that call nothing. Unless `limit` is SIZE_MAX, it also leaves out those
 * that nearly everything runs under, and keeps only the outermost of those that have the same costs.
 */
MUST_CHECK struct error *diff_table_init(struct diff_table *table, const struct diff *diff, enum function_order order,
                                         size_t limit);
void diff_table_deinit(struct diff_table *table);

struct quantity diff_table_cell(const struct diff *diff, const struct change *change, enum diff_column column);
