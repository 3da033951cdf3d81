/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Reading a task's registers on arm64. "bpf/x86_64.h" says what each function is for. */
#pragma once

#include "abi/arch.h"
#include "abi/glibc.h"
#include "abi/syscalls.h"
#include "abi/wait.h"
#include "bpf/kernel.h"

enum {
    PSTATE_32_BIT = 0x10
};

/* The start of the kernel's struct pt_regs. It is ABI up to `pstate`, and the rest has never moved. */
struct saved_registers {
    uint64_t x[AARCH64_SP], sp, pc, pstate, orig_x0;
    int32_t syscall;
};

struct task_struct___arm64 {
    uint64_t self_exec_id;
    void *robust_list;
    struct {
        struct {
            unsigned long tp_value;
        } __attribute__((preserve_access_index)) uw;
    } __attribute__((preserve_access_index)) thread;
} __attribute__((preserve_access_index));

ABI_INLINE const struct saved_registers *saved_registers_of(struct task_struct *task)
{
    return (const struct saved_registers *)bpf_task_pt_regs(task);
}

ABI_INLINE bool arch_in_kernel(const struct saved_registers *interrupted)
{
    return (int64_t)interrupted->pc < 0;
}

ABI_INLINE uint64_t arch_sampled_pc(const struct saved_registers *sampled)
{
    return sampled->pc;
}

/* Its counters interrupt some instructions late. */
ABI_INLINE bool arch_pc_is_exact(const struct saved_registers *sampled)
{
    (void)sampled;
    return false;
}

ABI_INLINE bool arch_user_registers(struct task_struct *task, uint64_t *registers)
{
    const struct saved_registers *saved = saved_registers_of(task);
#pragma unroll
    for (int number = 0; number < AARCH64_SP; number++)
        registers[number] = saved->x[number];
    registers[REGISTER_SP] = saved->sp;
    registers[REGISTER_PC] = saved->pc;
    return !(saved->pstate & PSTATE_32_BIT);
}

ABI_INLINE int32_t arch_syscall_number(const struct saved_registers *saved)
{
    return saved->syscall;
}

/* The result takes the place of the first argument, so the kernel keeps that apart. */
ABI_INLINE void arch_syscall_arguments(const struct saved_registers *saved, uint64_t *arguments)
{
    arguments[0] = saved->orig_x0;
#pragma unroll
    for (int number = 1; number < 6; number++)
        arguments[number] = saved->x[number];
}

ABI_INLINE int32_t arch_syscall(struct task_struct *task, uint64_t *arguments)
{
    const struct saved_registers *saved = saved_registers_of(task);
    arch_syscall_arguments(saved, arguments);
    if (saved->syscall < 0 || !saved->pc)
        return SYSCALL_NONE;
    return saved->pstate & PSTATE_32_BIT ? SYSCALL_UNKNOWN : saved->syscall;
}

ABI_INLINE bool arch_syscall_is_32_bit(struct task_struct *task)
{
    return saved_registers_of(task)->pstate & PSTATE_32_BIT;
}

ABI_INLINE bool arch_is_clone_child(struct task_struct *task)
{
    const struct saved_registers *saved = saved_registers_of(task);
    return !saved->x[0] && (saved->syscall == __NR_clone || saved->syscall == __NR_clone3);
}

ABI_INLINE uint64_t arch_entry_fingerprint(struct task_struct *task)
{
    const struct saved_registers *saved = saved_registers_of(task);
    return saved->pc + 3 * saved->sp + 5 * saved->x[AARCH64_LR] + 7 * saved->x[19] + 11 * saved->x[0] +
           13 * saved->x[1] + 17 * saved->x[20];
}

/*
 * As of the task's last switch. A program's first thread sets the register unseen, so for that one it may still be 0
 * or the last program's; its stack has another known top.
 */
ABI_INLINE uint64_t arch_thread_pointer(struct task_struct *task)
{
    return ((struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

/* It ends at the thread pointer, but its size changes with glibc's version. */
ABI_INLINE uint64_t arch_thread_descriptor(struct task_struct *task)
{
    return (uint64_t)BPF_CORE_READ((struct task_struct___arm64 *)task, robust_list) - GLIBC_ROBUST_LIST_AT;
}

/*
 * The kernel's own number for an address space changes whenever the processor's ASIDs have run out. So this is a hash
 * of the process's id, its start and the count of its execs.
 */
ABI_INLINE uint64_t arch_space_id(struct task_struct *task)
{
    const uint64_t spread = 0x9e3779b97f4a7c15;
    uint64_t id = task->group_leader->start_time * spread;
    id = (id ^ id >> 32 ^ (uint32_t)task->tgid ^ ((struct task_struct___arm64 *)task)->self_exec_id << 32) * spread;
    return id >> 2 | UINT64_C(1) << 62;
}
