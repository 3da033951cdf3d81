/*
 * Some stacks of a profile of CPU time or of waits, in the form that Pyroscope and its like take in: one value for
 * each stack, a name for every frame, and no label that would make a series of its own.
 */
#pragma once

#include "analysis/view.h"
#include "base/buffer.h"

enum {
    PART_ID_BYTES = 16,
    PART_MAX_STRING_BYTES = 65535, /* the end of a longer one is cut off */
};

struct part_stack {
    uint32_t stack; /* of the profile */
    int64_t weight_ns;
    uint64_t samples;
};

struct part_attribute {
    const char *key, *value; /* in UTF-8 */
};

struct part {
    const struct view *view; /* gives the names */
    bool is_wait;
    const struct part_stack *stacks;
    size_t stack_count;
    size_t max_depth; /* at least 2. A deeper stack keeps its innermost locations, under "[truncated]". */
    uint64_t start_unix_ns, duration_ns;

    /* Only OTLP has a place for these. */
    uint8_t id[PART_ID_BYTES];
    const struct part_attribute *attributes; /* of the resource */
    size_t attribute_count;
};

/* Append one uncompressed message: a Profile, or an ExportProfilesServiceRequest. */
MUST_CHECK struct error *pprof_encode_part(const struct part *part, struct buffer *message);
MUST_CHECK struct error *otlp_encode_part(const struct part *part, struct buffer *message);
