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
    X86_REGISTER_COUNT,
};

enum {
    X86_RED_ZONE_BYTES = 128,   /* below the stack pointer, and safe from signals */
    X86_RETURN_ADDRESS_AT = -8, /* from the canonical frame address */
    X86_SIGNAL_CONTEXT_AT = 40, /* of the kernel's struct sigcontext, from the stack pointer in the trampoline */
    X86_SYSCALL_FUTEX = 202,

    USER_32_BIT_SEGMENT = 0x23, /* in cs, while 32-bit code runs */
};
