/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Reading a task's registers on x86-64. */
#pragma once

#include "abi/arch.h"
#include "abi/syscalls.h"
#include "abi/wait.h"
#include "bpf/kernel.h"

/* The kernel's struct pt_regs. Its layout is ABI, so it needs no relocation. */
struct saved_registers {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip;
    uint16_t cs;
    uint64_t flags, sp, ss;
};

/* `interrupted` is a perf event program's context, which begins with the registers. */
ABI_INLINE bool arch_in_kernel(const struct saved_registers *interrupted)
{
    return (int64_t)interrupted->ip < 0;
}

ABI_INLINE uint64_t arch_sampled_pc(const struct saved_registers *sampled)
{
    return sampled->ip;
}

/* Perf keeps this in a bit of the flags that the processor does not use: PERF_EFLAGS_EXACT. */
ABI_INLINE bool arch_pc_is_exact(const struct saved_registers *sampled)
{
    return sampled->flags >> 3 & 1;
}

/* The registers with which the task last left user mode. False for 32-bit code. */
ABI_INLINE bool arch_user_registers(struct task_struct *task, uint64_t *registers)
{
    const struct saved_registers *saved = (const struct saved_registers *)bpf_task_pt_regs(task);
    registers[X86_RAX] = saved->ax;
    registers[X86_RDX] = saved->dx;
    registers[X86_RCX] = saved->cx;
    registers[X86_RBX] = saved->bx;
    registers[X86_RSI] = saved->si;
    registers[X86_RDI] = saved->di;
    registers[X86_RBP] = saved->bp;
    registers[X86_RSP] = saved->sp;
    registers[X86_R8] = saved->r8;
    registers[X86_R9] = saved->r9;
    registers[X86_R10] = saved->r10;
    registers[X86_R11] = saved->r11;
    registers[X86_R12] = saved->r12;
    registers[X86_R13] = saved->r13;
    registers[X86_R14] = saved->r14;
    registers[X86_R15] = saved->r15;
    registers[X86_RIP] = saved->ip;
    return saved->cs != USER_32_BIT_SEGMENT;
}

/* -1 after an interrupt, a fault or sigreturn. */
ABI_INLINE int32_t arch_syscall_number(const struct saved_registers *saved)
{
    return (int32_t)saved->orig_ax;
}

ABI_INLINE void arch_syscall_arguments(const struct saved_registers *saved, uint64_t *arguments)
{
    arguments[0] = saved->di;
    arguments[1] = saved->si;
    arguments[2] = saved->dx;
    arguments[3] = saved->r10;
    arguments[4] = saved->r8;
    arguments[5] = saved->r9;
}

/* The system call that the task is in, and its six arguments. An interrupt or a fault leaves -1 as the number. */
ABI_INLINE int32_t arch_syscall(struct task_struct *task, uint64_t *arguments)
{
    const struct saved_registers *saved = (const struct saved_registers *)bpf_task_pt_regs(task);
    arch_syscall_arguments(saved, arguments);
    if ((int32_t)saved->orig_ax < 0 || !saved->ip)
        return SYSCALL_NONE;
    return saved->cs == USER_32_BIT_SEGMENT ? SYSCALL_UNKNOWN : (int32_t)saved->orig_ax;
}

struct task_struct___x86 {
    struct {
        uint32_t status;
    } __attribute__((preserve_access_index)) thread_info;
} __attribute__((preserve_access_index));

/* 64-bit code can make such a call too. */
ABI_INLINE bool arch_syscall_is_32_bit(struct task_struct *task)
{
    const uint32_t compatible = 0x2; /* TS_COMPAT */
    return ((struct task_struct___x86 *)task)->thread_info.status & compatible;
}

/* Whether the task has been made by a clone() from which it has yet to return. */
ABI_INLINE bool arch_is_clone_child(struct task_struct *task)
{
    const struct saved_registers *saved = (const struct saved_registers *)bpf_task_pt_regs(task);
    return !saved->ax && (saved->orig_ax == __NR_clone || saved->orig_ax == __NR_clone3);
}

/* Differs between two entries to the kernel, unless the same place makes the same call. */
ABI_INLINE uint64_t arch_entry_fingerprint(struct task_struct *task)
{
    const struct saved_registers *saved = (const struct saved_registers *)bpf_task_pt_regs(task);
    return saved->ip + 3 * saved->sp + 5 * saved->bp + 7 * saved->bx + 11 * saved->di + 13 * saved->si +
           17 * saved->r12;
}

/* glibc and musl put the thread's control block, which this points at, just above its stack. */
ABI_INLINE uint64_t arch_thread_pointer(struct task_struct *task)
{
    return task->thread.fsbase;
}

/* What pthread_self() gives. */
ABI_INLINE uint64_t arch_thread_descriptor(struct task_struct *task)
{
    return arch_thread_pointer(task);
}

/* Never 0, never reused, and the same until the next exec. */
ABI_INLINE uint64_t arch_space_id(struct task_struct *task)
{
    return task->mm->context.ctx_id;
}
