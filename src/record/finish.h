/* Finishing a sample's user stack: checking what the kernel walked, and walking what it did not. */
#pragma once

#include "collect/event.h"
#include "record/batch.h"

enum comparison {
    WALKS_NOT_COMPARED,
    WALKS_AGREED,
    WALKS_DIFFERED
};

struct user_stack {
    size_t count;
    enum truncation truncation;
    bool used_frame_pointer;
    bool used_call_records;
    bool kernel_walked;
    enum comparison comparison;
    struct global_lock gil;                    /* as a runtime has found it */
    uint64_t frames[MAX_USER_FRAMES];          /* innermost first */
    struct mapping *mappings[MAX_USER_FRAMES]; /* of each frame, prepared */
};

/* A runtime that has its own way through the code that it generates. Zeroed, there is none. */
struct code_stepper {
    const struct runtime_kind *kind;
    struct runtime *runtime;
};

/* The sample has a user stack: its outcome is WALK_TOO_DEEP or one before it. */
MUST_CHECK struct error *finish_user_stack(struct walker *walker, struct binary_set *binaries, struct process *process,
                                           struct code_stepper stepper, const struct event *event,
                                           struct user_stack *ret);

/* Takes the hook's own frames out of the finished stack of an allocation that it reported. */
MUST_CHECK struct error *finish_hook_stack(struct binary_set *binaries, struct process *process,
                                           const struct event *event, struct user_stack *stack);

/*
 * For `stack->count` frames that another tool has walked: finds their mappings, and cuts the stack before one that is
 * not code. Its truncation is `unfinished`, unless it ends in its thread's first frame.
 */
MUST_CHECK struct error *finish_listed_stack(struct walker *walker, struct binary_set *binaries,
                                             struct process *process, enum truncation unfinished,
                                             struct user_stack *stack);

/* arm64's frame pointers skip the caller of a function without a frame. Puts it after the first of the listed frames.
 */
MUST_CHECK struct error *finish_add_link(struct walker *walker, struct binary_set *binaries, struct process *process,
                                         const struct registers *registers, struct user_stack *stack);

/* Those of a sample with this stack. */
uint16_t finish_sample_flags(const struct user_stack *stack);

struct batch_frame finish_frame_at(const struct user_stack *stack, size_t index);

/* The user frames and then the sample's kernel frames, outermost first. Returns how many there are. */
uint32_t finish_list_frames(struct batch_frame *into, const struct user_stack *stack, const struct raw_sample *raw);

/* The second of these alone. */
uint32_t finish_list_kernel_frames(struct batch_frame *into, const struct raw_sample *raw);
