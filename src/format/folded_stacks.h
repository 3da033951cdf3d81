/* Turns "main;work;write" into a profile's stacks, and sums the counts of each. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct folded_step {
    size_t end; /* where the frame ends in the text */
    uint32_t stack;
};

struct folded_sum {
    long double count; /* wider than a weight, so that 0.1 and 0.2 make 0.3 */
    bool seen;
};

/* Zeroed but for the profile, this is empty. */
struct folded_stacks {
    struct profile *profile;
    VECTOR(uint32_t) locations;     /* by the string of the frame's text; one more than the row, or 0 */
    VECTOR(struct folded_sum) sums; /* by stack */

    /* Files are mostly sorted, so a stack begins much as the last did, and those frames need no looking up. */
    struct buffer last_frames;
    VECTOR(struct folded_step) last_steps;
};

void folded_stacks_deinit(struct folded_stacks *stacks);

MUST_CHECK struct error *folded_stacks_add(struct folded_stacks *stacks, struct text frames, long double count);

/* Gives the profile its metric, and one sample for each distinct stack. */
MUST_CHECK struct error *folded_stacks_finish(struct folded_stacks *stacks);
