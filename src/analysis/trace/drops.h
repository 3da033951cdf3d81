/* The packets that the kernel dropped, from skb:kfree_skb. */
#pragma once

#include "analysis/trace/scope.h"

/* What a row is not told apart by, and what the kernel does not tell, is "". */
struct drop_row {
    struct text reason, place, protocol;
    uint64_t count, first_ns, last_ns;
};

struct drop_rows {
    VECTOR(struct drop_row) all; /* most first */
};

/* A zeroed table may be given to drop_table_deinit(). */
struct drop_table {
    struct drop_rows rows, reasons, protocols;
    uint64_t count;
    uint64_t unplaced_count; /* whose place has no symbol, and is given as an address */
    bool has_reasons;        /* since Linux 5.17 */
    struct profile *names;   /* owns the texts */
};

MUST_CHECK struct error *drop_table_init(struct drop_table *table, const struct trace_scope *scope);
void drop_table_deinit(struct drop_table *table);
