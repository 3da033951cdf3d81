/* Runs of instructions that are entered only at the top, with what follows for their counts from how they connect. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define NO_BLOCK UINT32_MAX

struct basic_block {
    uint32_t instruction_count;
    uint32_t next, target; /* where it falls through to, and jumps to, within its function; or NO_BLOCK */
    bool is_entry;         /* of its function */
    bool may_leave;        /* by a jump that `target` does not describe */
    double weight;         /* of its samples */
    double count;          /* how often it ran, in proportion */
};

/*
 * A block ran at least as often as one that only it leads to, and as one that leads only to it. This raises counts
 * until that holds. It matters most for short blocks, on which a timer may never land though they run all the time.
 */
MUST_CHECK struct error *basic_blocks_raise(struct basic_block *blocks, size_t count);
