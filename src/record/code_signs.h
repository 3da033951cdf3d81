/* What the machine code of a function without a name shows of the way it waits. Each architecture implements this. */
#pragma once

#include "base/cursor.h"

struct elf_file;

enum code_sign {
    SIGN_ATOMIC = 1 << 0, /* it changes memory atomically */
    SIGN_SWAPS_ZERO = 1 << 1,
    SIGN_SWAPS_TWO = 1 << 2,
    SIGN_SWAPS_MINUS_ONE = 1 << 3,
    SIGN_STORES_TWO = 1 << 4,
    SIGN_DIVIDES = 1 << 5,

    /* It reads these from where glibc keeps them. */
    SIGN_OWN_TID = 1 << 6,
    SIGN_OWN_THREAD = 1 << 7,

    /* It uses these constants. */
    SIGN_EDEADLK = 1 << 8,
    SIGN_INT_MAX = 1 << 9, /* as to wake every waiter */
    SIGN_LOW_30_BITS = 1 << 10,
};

/* A set of enum code_sign, for the instructions of one whole function. Its `file` may be NULL. */
unsigned code_signs_read(struct cursor code, const struct elf_file *file, uint64_t elf_vaddr);

/* Whether an address is aligned as the id of a thread is in glibc's description of it. */
bool code_may_be_tid_field(uint64_t address);
