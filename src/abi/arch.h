/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The architectures whose stacks can be walked, and the host's among them, which alone can be recorded. */
#pragma once

#include "abi/aarch64.h"
#include "abi/x86_64.h"

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define HOST_IS_AARCH64 0
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define HOST_IS_AARCH64 1
#else
#error "dwell runs on x86-64 and arm64 only"
#endif

/* The host's is 0, so whatever does not say is the host's. The numbers are therefore never stored. */
enum isa {
    ISA_HOST = 0,
    ISA_X86_64 = HOST_IS_AARCH64,
    ISA_AARCH64 = !HOST_IS_AARCH64,
};

#define BY_ISA(isa, on_x86_64, on_aarch64) ((isa) == ISA_AARCH64 ? (int)(on_aarch64) : (int)(on_x86_64))

#define ISA_REGISTER_COUNT(isa) BY_ISA(isa, X86_REGISTER_COUNT, AARCH64_REGISTER_COUNT)
#define ISA_PC(isa) BY_ISA(isa, X86_RIP, AARCH64_PC)
#define ISA_SP(isa) BY_ISA(isa, X86_RSP, AARCH64_SP)
#define ISA_FP(isa) BY_ISA(isa, X86_RBP, AARCH64_FP)
#define ISA_RESULT(isa) BY_ISA(isa, X86_RAX, AARCH64_X0) /* of a system call */
#define ISA_RED_ZONE_BYTES(isa) BY_ISA(isa, X86_RED_ZONE_BYTES, AARCH64_RED_ZONE_BYTES)

/* The one other register that the kernel's walk follows: x86-64's loader bases frames on it, and arm64 returns by it.
 */
#define ISA_EXTRA(isa) BY_ISA(isa, X86_RBX, AARCH64_LR)

/* Where the kernel's signal frame keeps a register, from the stack pointer in the trampoline. */
#define ISA_SIGNAL_AT(isa, x86_64_slot, aarch64_slot) \
    BY_ISA(isa, X86_SIGNAL_CONTEXT_AT + 8 * (x86_64_slot), AARCH64_SIGNAL_REGISTERS_AT + 8 * (aarch64_slot))
#define ISA_SIGNAL_FP_AT(isa) ISA_SIGNAL_AT(isa, 10, AARCH64_FP)
#define ISA_SIGNAL_EXTRA_AT(isa) ISA_SIGNAL_AT(isa, 11, AARCH64_LR)
#define ISA_SIGNAL_SP_AT(isa) ISA_SIGNAL_AT(isa, 15, AARCH64_SP)
#define ISA_SIGNAL_PC_AT(isa) ISA_SIGNAL_AT(isa, 16, AARCH64_PC)

/* For sets of registers. */
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

enum {
    MAX_REGISTERS = AARCH64_REGISTER_COUNT /* of any architecture */
};

/* The host's. */
enum {
    REGISTER_COUNT = ISA_REGISTER_COUNT(ISA_HOST),
    REGISTER_PC = ISA_PC(ISA_HOST),
    REGISTER_SP = ISA_SP(ISA_HOST),
    REGISTER_FP = ISA_FP(ISA_HOST),
    REGISTER_EXTRA = ISA_EXTRA(ISA_HOST),
    REGISTER_GO = BY_ISA(ISA_HOST, X86_R14, AARCH64_X28), /* see goroutine_find() */
};

enum {
    RED_ZONE_BYTES = ISA_RED_ZONE_BYTES(ISA_HOST),
    SYSCALL_FUTEX = BY_ISA(ISA_HOST, X86_SYSCALL_FUTEX, AARCH64_SYSCALL_FUTEX),
};
