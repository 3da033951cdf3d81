/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* A thread of a Go program has two stacks: that of the goroutine which it runs, and its own, the system stack. */
#pragma once

#include "abi/types.h"

/* As they were at the sample. All is 0 in any other thread, and the first six while it runs no goroutine. */
struct goroutine {
    uint64_t address; /* of the runtime's record of it */
    uint64_t stack_low, stack_top;
    uint64_t sp, pc;     /* where it left off, if the thread is on the system stack */
    uint64_t link;       /* on arm64, its link register then, if it left off to grow its stack */
    uint64_t system_sp;  /* where the runtime's work on the system stack starts */
    uint64_t system_top; /* 0 if the C library made the thread, so that frames of C may lie further out */
};

ABI_INLINE bool goroutine_holds(const struct goroutine *goroutine, uint64_t sp)
{
    return sp - goroutine->stack_low < goroutine->stack_top - goroutine->stack_low;
}

/* From where to copy its stack while the thread is on another. A signal or a call of the vDSO leaves `sp` stale. */
ABI_INLINE uint64_t goroutine_copy_start(const struct goroutine *goroutine)
{
    const uint64_t likely_bytes = 32 << 10;
    if (goroutine->stack_top - goroutine->stack_low <= likely_bytes)
        return goroutine->stack_low;
    uint64_t outer = goroutine->stack_top - likely_bytes, left_off = goroutine->sp - 2 * sizeof(uint64_t);
    return goroutine_holds(goroutine, left_off) && left_off < outer ? left_off : outer;
}
