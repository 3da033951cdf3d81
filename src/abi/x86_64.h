/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What both walkers need to know about x86-64. Include "abi/arch.h" rather than this. */
#pragma once

/* Registers, by their DWARF numbers. */
enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
};

enum {
    REGISTER_COUNT = 17,
    REGISTER_PC = X86_RIP,
    REGISTER_SP = X86_RSP,
    REGISTER_FP = X86_RBP,
    REGISTER_EXTRA = X86_RBX, /* the one other register that the kernel's walk follows: the loader bases frames on it */
    REGISTER_GO = X86_R14,    /* see goroutine_find() */
};

enum {
    RED_ZONE_BYTES = 128,   /* below the stack pointer, and safe from signals */
    RETURN_ADDRESS_AT = -8, /* from the canonical frame address */

    SYSCALL_FUTEX = 202,

    USER_32_BIT_SEGMENT = 0x23, /* in cs, while 32-bit code runs */

    /* Where the kernel's signal frame keeps a register, from the stack pointer in the trampoline. */
    SIGNAL_FP_AT = 120,
    SIGNAL_EXTRA_AT = 128,
    SIGNAL_SP_AT = 160,
    SIGNAL_PC_AT = 168,
};
