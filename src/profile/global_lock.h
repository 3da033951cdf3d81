/* The lock that a thread must hold to run an interpreter's code, as of one sample. */
#pragma once

#include "base/compiler.h"

/* In a profile. Its blame is on the stacks that held it, not on those that released it. */
#define GLOBAL_LOCK_NAME "GIL"

/* Zeroed, there is none, or it is not known. */
struct global_lock {
    uint64_t address;
    uint32_t size_bytes; /* every futex within these is part of it */
    bool is_held;        /* by the sampled thread */
};

static inline bool global_lock_has_futex(struct global_lock lock, uint64_t futex)
{
    return futex - lock.address < lock.size_bytes;
}
