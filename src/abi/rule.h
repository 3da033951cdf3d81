/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The small rule: as much of a row of call frame information as the kernel's walk needs. "abi/step.h" applies it. */
#pragma once

#include "abi/types.h"

enum rule_kind {
    RULE_MISS,          /* not known, or it does not fit this form: user space must finish the walk */
    RULE_CFA,           /* the canonical frame address is `base` + `offset` */
    RULE_CFA_INDIRECT,  /* it is the word at `base` + `offset`, plus `addend` */
    RULE_FRAME_POINTER, /* nothing describes the code: follow the frame pointer if it is plausible */
    RULE_SIGNAL,        /* the trampoline that a signal handler returns to */
    RULE_END,           /* the first frame of a thread or coroutine */
    RULE_HOPELESS,      /* user space would get no further, so the stack is not worth copying */

    /* From a Go thread's system stack to a frame of `addend` bytes on its goroutine's: see "abi/go_step.h". */
    RULE_GO_SYSTEM,  /* the frame is where the goroutine left off */
    RULE_GO_GROWS,   /* there is none: the goroutine's stack is being replaced, and it has only noted its caller */
    RULE_GO_CALLS_C, /* a note at `offset` from the stack pointer says where the frame is */
};

enum rule_flag {
    RULE_SAVED_FROM_FP = 1 << 0,   /* `fp_at` and `extra_at` count from the frame pointer, as in a realigned frame */
    RULE_TRAMPOLINE = 1 << 1,      /* nothing called from here: a return address is exact (see "abi/frame.h") */
    RULE_CHANGES_STACK = 1 << 2,   /* the caller's frame may be at a lower address */
    RULE_INTERRUPTS = 1 << 3,      /* the caller did not call: its address is exact */
    RULE_CALLERS_ONLY = 1 << 4,    /* a miss in the innermost frame, which may not have been set up */
    RULE_SAVED_FROM_BASE = 1 << 5, /* `fp_at` and `extra_at` count from `base`: the bottom of a large arm64 frame */
};

enum {
    RULE_UNCHANGED = INT16_MAX, /* the caller's value is still in the register */
    RULE_LOST = INT16_MIN,      /* it is somewhere that this form cannot express */
};

/*
 * Unused fields are zero, so that rules compare as bytes. On x86-64 the return address lies just below the frame
 * address. On arm64 it is the caller's REGISTER_EXTRA, the link register, so `extra_at` is never RULE_LOST.
 */
struct rule {
    int32_t offset;
    int16_t fp_at, extra_at; /* where the caller's REGISTER_FP and REGISTER_EXTRA are, from the frame address */
    uint8_t kind;
    uint8_t base; /* any register in the innermost frame; further out only REGISTER_SP, _FP and _EXTRA are known */
    uint8_t addend;
    uint8_t flags;
};

ABI_INLINE bool rule_is_go(const struct rule *rule)
{
    return rule->kind >= RULE_GO_SYSTEM;
}

/* Rules are compiled and cached for one aligned block of code at a time. */
enum {
    RULE_BLOCK_BYTES = 256
};
