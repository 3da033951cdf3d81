/* The last branches that the CPU took before a sample. */
#pragma once

#include "base/compiler.h"

/* The numbers are stored in profiles: add, never renumber. A branch with neither of the first two was not judged. */
enum branch_flag {
    BRANCH_MISPREDICTED = 1 << 0,
    BRANCH_PREDICTED = 1 << 1,
    BRANCH_ABORTED = 1 << 2, /* it is the abort of a transaction */
    /* The event kept only some kinds of branch, so others may lie between this and the one before it. */
    BRANCH_FILTERED = 1 << 3,
};

enum {
    PROFILE_MAX_BRANCHES_PER_SAMPLE = 1024
};

struct profile_branch {
    /* Locations, of the branch's first byte and of its target. One in no known mapping has no binary. */
    uint32_t from, to;
    uint16_t cycles; /* since the branch before it; 0 if the CPU does not say */
    uint8_t flags;
    uint8_t kind; /* one of the kernel's PERF_BR_COND, PERF_BR_CALL and so on; 0 if unknown */
};

/* Rows of the table of branches, newest first. */
struct profile_branch_run {
    uint32_t first, count;
};

struct branch_list {
    const struct profile_branch *items;
    size_t count;
};
