/* From the evidence about a wait to its cause. Nothing here has a state. */
#pragma once

#include "record/stack_clues.h"

/* Where the id of the thread that is waited for can be read. */
enum owner_source {
    OWNER_UNKNOWN,
    OWNER_IN_WORD, /* the futex itself, as the kernel defines for robust and priority-inheriting ones */
    OWNER_OF_GLIBC_MUTEX,
    OWNER_OF_GLIBC_RWLOCK,
    OWNER_JOINED,
};

struct wait_verdict {
    enum wait_cause cause;
    enum subject_kind subject;
    uint64_t address;    /* of the lock or futex; 0 if it is not known */
    uint8_t word_offset; /* of the futex within that lock */
    uint8_t owner_source;
    bool shared; /* other processes may be using it */
    bool common; /* with other processes, at the same address */
    bool untimed;
    bool is_gil;
};

/* Whether the verdict depends on the signs in the stack's code. */
bool wait_needs_signs(const struct batch_wait *wait);

struct wait_verdict wait_verdict_of(const struct batch_wait *wait, const char *file_name,
                                    const struct stack_clues *clues);
