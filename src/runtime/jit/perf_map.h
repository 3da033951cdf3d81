/* A perf map: lines of "START SIZE NAME", the first two in hexadecimal. It is read as it grows, in pieces of any size.
 */
#pragma once

#include "runtime/jit/code_table.h"

enum {
    PERF_MAP_LINE_BYTES = 4096 /* the rest of a longer line is ignored */
};

/* Zeroed, it is at the start of a file. */
struct perf_map_reader {
    char line[PERF_MAP_LINE_BYTES];
    size_t length; /* of a line that has not ended, and so does not count yet */
    uint64_t good_count, bad_count;
};

/* `when` is when the bytes were written. */
MUST_CHECK struct error *perf_map_read(struct perf_map_reader *reader, struct text bytes, struct time_span when,
                                       struct code_table *table);
