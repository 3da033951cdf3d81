/* A sample's frames, from whichever it has: a copy of the stack, branch records, a call chain or only an address. */
#pragma once

#include "format/perf_data/sample.h"
#include "record/finish.h"

/* Zeroed but for the first three. */
struct data_stacks {
    const struct data_header *header;
    struct binary_set *binaries;
    struct walker *walker;

    /* Of the last sample. */
    uint64_t cookie; /* of the record that will bring its user frames, or 0 */
    struct batch_frame frames[MAX_USER_FRAMES + MAX_KERNEL_FRAMES + 1]; /* with room for a precise leaf */
    uint64_t kernel_frames[MAX_KERNEL_FRAMES];
    struct user_stack user;
};

/* Fills `frames`, and what `ret` says of them. `deferred` is the user's part of the chain if that has come, or NULL. */
MUST_CHECK struct error *data_stacks_locate(struct data_stacks *stacks, struct process *process,
                                            const struct data_sample *sample, const struct cursor *deferred,
                                            struct batch_sample *ret);
