/*
 * What a viewer needs to make any view of a profile by itself: the selected samples of every metric in order of time,
 * over one tree of named frames. Of a selection, the metric and the options that only hide or split (user, threads,
 * no_idle, no_inline, native) are not applied: the viewer does that, and can undo it.
 */
#pragma once

#include "analysis/view.h"

/* Row 0 is the empty stack; any other's caller is an earlier row. No stack has a frame for its process or thread. */
struct atlas_stack {
    uint32_t caller, frame;
    bool inlined; /* into its caller, at this place */
    uint8_t role; /* an enum fold_role */
};

/* All zero for a thread that no selected sample mentions. */
struct atlas_thread {
    uint32_t pid, tid;
    uint32_t process_frame, thread_frame; /* 0 where a view would have none */
    bool used, idle;
};

/* A block that has a row of its own in the profile. */
struct atlas_block {
    uint64_t time_ns, end_ns; /* the first is 0 if it began earlier; for a shared row, they are equal */
    double bytes, bytes_variance, calls_variance;
    uint32_t anchor; /* a sample of its stack and thread that has no metric, time or weight */
    uint32_t source; /* its row in the profile */
    uint8_t fate, flags;
};

/* Refers to its profile. A zeroed atlas may be given to atlas_deinit(). */
struct atlas {
    const struct profile *profile;
    VECTOR(struct view_frame) frames; /* those in use, in order of name, after "all" in row 0 */
    uint32_t hidden_kernel_frame;     /* "[kernel]" */
    VECTOR(struct atlas_stack) stacks;
    VECTOR(struct atlas_thread) threads;   /* by the profile's rows */
    VECTOR(struct profile_sample) samples; /* `stack` and `wait` are rows of the atlas; waits are clipped */
    VECTOR(struct profile_wait) waits;     /* and so is `waker_stack`; row 0 is none */
    VECTOR(struct atlas_block) blocks;
    struct profile *names; /* owns the frames' names */
};

MUST_CHECK struct error *atlas_init(struct atlas *atlas, const struct profile *profile,
                                    const struct selection *selection);
void atlas_deinit(struct atlas *atlas);
