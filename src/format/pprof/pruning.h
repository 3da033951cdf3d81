/* pprof's drop_frames and keep_frames: a profile's own list of functions, such as its allocator's, to cut stacks at. */
#pragma once

#include "format/pprof/code.h"

enum pruning {
    PRUNE_NOTHING,
    PRUNE_CALLEES, /* an inlined call matched, and has been taken out of the location */
    PRUNE_WHOLE,
};

/* Sets an enum pruning for each location. The expressions are strings of the profile, and `keep` may be 0. */
MUST_CHECK struct error *pruning_mark(struct code_tables *tables, const struct profile *profile, uint32_t drop,
                                      uint32_t keep, uint8_t *marks);

/* How many of a stack's innermost locations go. As in pprof, matches at the very root stay. */
size_t pruning_count(const uint8_t *marks, const uint64_t *locations, size_t count);
