/* pprof and OTLP for a server, which keeps each value type as the sender names it. */
#pragma once

#include "profile/profile.h"

/* A sample type of pprof, or a Profile of OTLP. The profile owns the texts, each of which a NUL follows. */
struct named_column {
    struct text type, unit, period_type, period_unit;
    uint16_t metric;
    double factor;                   /* from the metric's unit to `unit` */
    size_t first_sample, end_sample; /* the rows among which its samples are */
    uint64_t start_unix_ns;          /* or 0 */
};

/* Counts of samples with a period of CPU time give "cpu" in "nanoseconds": in pprof as well, in OTLP instead. */
struct named_columns {
    VECTOR(struct named_column) columns;
};

/* As pprof_decode() and otlp_decode(), but any damage is an error. Release the columns with vector_deinit(). */
MUST_CHECK struct error *pprof_decode_whole(struct text message, struct profile *profile,
                                            struct named_columns *columns);
MUST_CHECK struct error *otlp_decode_whole(struct text message, struct profile *profile, struct named_columns *columns);
