/*
 * Atomic operations are mostly calls here, so what a function swaps does not show in its own code, and a part of the
 * signs would be taken for all. A wait is known by the names on its stack and by its futex alone.
 */
#include "record/code_signs.h"

enum {
    /* In struct pthread. */
    GLIBC_TID_OFFSET = 0xd0,
    GLIBC_PTHREAD_ALIGNMENT = 16,
};

unsigned code_signs_read(struct cursor code)
{
    (void)code;
    return 0;
}

bool code_may_be_tid_field(uint64_t address)
{
    return address % GLIBC_PTHREAD_ALIGNMENT == GLIBC_TID_OFFSET % GLIBC_PTHREAD_ALIGNMENT;
}
