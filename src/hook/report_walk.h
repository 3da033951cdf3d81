/* The hook's walk of its own stack from the shared rule cache, as "bpf/walk.h" is the kernel's. May change errno. */
#pragma once

#include "hook/report_python.h"

/* The most that walk_describe() writes without a copy of the stack, and with one. */
enum {
    WALK_BYTES = sizeof(struct channel_stack) + sizeof(uint64_t[MAX_USER_FRAMES]),
    WALK_AND_COPY_BYTES = WALK_BYTES + sizeof(struct channel_handoff) + CHANNEL_COPY_BYTES,
};

struct walk_request {
    const struct reporter *reporter;
    uint64_t registers[REGISTER_COUNT]; /* those of a function that has not returned */
    uint64_t caller;
    bool may_copy;
    bool runs_python; /* then a walk without a copy may take PYTHON_WALK_BYTES more */
    struct python_process python;
};

/* In a new process, whose table is not yet made. */
void walk_begin_generation(struct channel_control *control);

/* As report_unloaded(). */
void walk_distrust_mappings(struct channel_control *control);

/* Writes all that follows the claim's struct channel_record, and returns its size. */
size_t walk_describe(struct channel_memory *memory, const struct lane_claim *claim, const struct walk_request *request,
                     bool *missed_ret);
