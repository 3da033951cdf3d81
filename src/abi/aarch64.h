/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What both walkers need to know about arm64. Include "abi/arch.h" rather than this. */
#pragma once

#include "abi/types.h"

/* Registers, by their DWARF numbers, which are also perf's and the order of the kernel's struct user_pt_regs. */
enum {
    AARCH64_X0 = 0,
    AARCH64_X19 = 19, /* the first that a callee preserves */
    AARCH64_X28 = 28,
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
    AARCH64_PC = 32,
    AARCH64_REGISTER_COUNT,
};

enum {
    AARCH64_INSTRUCTION_BYTES = 4,
    AARCH64_RED_ZONE_BYTES = 16,       /* the ABI has none, but Go keeps the frame pointer below the stack pointer */
    AARCH64_SIGNAL_REGISTERS_AT = 312, /* of x0 in the kernel's signal frame, from the trampoline's stack pointer */
    AARCH64_SYSCALL_FUTEX = 98,
};

/* Where a return address may have a signature, if addresses have the usual 48 bits. With fewer, it takes more. */
#define AARCH64_SIGNATURE_BITS (UINT64_MAX << 48)
