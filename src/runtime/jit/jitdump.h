/* perf's jitdump format: timed records of loads, moves and lines. It is read as it grows, in pieces of any size. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "runtime/jit/code_table.h"

/* How the writer's times relate to those of the events. */
struct jitdump_clock {
    int64_t offset_ns; /* by which its CLOCK_MONOTONIC is ahead */

    /* For a writer that uses the processor's counter: one reading of it, when that was, and its rate. */
    uint64_t ticks, ticks_ns;
    double ns_per_tick;

    struct time_span possible; /* a time outside this is from another clock, and is not believed */
};

/* Zeroed, it is at the start of a file. */
struct jitdump_reader {
    const char *problem; /* why nothing more is read, or NULL */
    bool has_header, counts_ticks;
    uint64_t latest_ns; /* of the records so far */
    bool came_late;     /* a record was written well after its time, so the writer buffers */

    struct buffer record; /* as much of the one at hand as is needed */
    uint64_t record_bytes, taken_bytes;

    /* For the load that is to come. */
    uint64_t lines_address;
    struct buffer file;
    VECTOR(struct code_line) lines;
};

void jitdump_reader_deinit(struct jitdump_reader *reader);

/* `when` is when the bytes were written. */
MUST_CHECK struct error *jitdump_read(struct jitdump_reader *reader, struct text bytes, struct time_span when,
                                      const struct jitdump_clock *clock, struct code_table *table);
