/* Turns "main;work;write" into a profile's stacks, and sums the counts of each. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* What is known of one of the profile's stacks. */
struct folded_stack {
    long double count;    /* wider than a weight, so that 0.1 and 0.2 make 0.3 */
    bool counted;         /* whether a line ended here */
    uint32_t name;        /* string: its innermost frame */
    uint32_t last_callee; /* the stack that most recently followed it on a line, or 0 */
};

/* A frame of the last line. */
struct folded_step {
    size_t end; /* where the ';' after it is, or would be */
    uint32_t stack;
};

/* Starts zeroed, with a profile that is empty. */
struct folded_stacks {
    struct profile *profile;
    VECTOR(uint32_t) locations; /* by the string of the frame's name; one more than the row, or 0 */
    VECTOR(struct folded_stack) rows;
    struct buffer last_line;
    VECTOR(struct folded_step) last_steps;
    VECTOR(struct profile_sample) base_samples; /* of a differential file */
};

void folded_stacks_deinit(struct folded_stacks *stacks);

MUST_CHECK struct error *folded_stacks_add(struct folded_stacks *stacks, struct text frames, long double count);

/* Gives the stack that was added last a count in a second metric, FOLDED_BASE_METRIC. */
MUST_CHECK struct error *folded_stacks_add_base(struct folded_stacks *stacks, long double count);

/* Gives the profile its metrics, and one sample of each for each distinct stack. */
MUST_CHECK struct error *folded_stacks_finish(struct folded_stacks *stacks);
