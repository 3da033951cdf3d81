/* Finishing a sample's user stack: checking what the kernel walked, and walking what it did not. */
#pragma once

#include "collect/event.h"
#include "record/binaries.h"

enum comparison {
    WALKS_NOT_COMPARED,
    WALKS_AGREED,
    WALKS_DIFFERED
};

struct user_stack {
    size_t count;
    enum truncation truncation;
    bool used_frame_pointer;
    bool kernel_walked;
    enum comparison comparison;
    uint64_t frames[MAX_USER_FRAMES];          /* innermost first */
    struct mapping *mappings[MAX_USER_FRAMES]; /* of each frame, prepared */
};

/* The sample has a user stack: its outcome is WALK_TOO_DEEP or one before it. */
MUST_CHECK struct error *finish_user_stack(struct walker *walker, struct binary_set *binaries, struct process *process,
                                           const struct event *event, struct user_stack *ret);
