/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What a uprobe sees of a call on x86-64. */
#pragma once

#include "abi/allocator.h"
#include "bpf/x86_64.h"

enum {
    RECENT_SITES = 4093,
    STEP_SLOT_BYTES = 16,
    BREAKPOINT = 0xcc,
};

/* What matters at the first and the last instruction of a function. `sp` points at the return address. */
struct call_registers {
    uint64_t pc, sp, flags, result, arguments[4];
};

ABI_INLINE struct call_registers arch_call_registers(const struct saved_registers *saved)
{
    return (struct call_registers){
        saved->ip, saved->sp, saved->flags, saved->ax, {saved->di, saved->si, saved->dx, saved->cx}};
}

ABI_INLINE uint64_t arch_caller(const struct call_registers *now)
{
    return user_word(now->sp);
}

/* Whether a call that began at `sp`, which is not below the present one, still has its return address. */
ABI_INLINE bool arch_call_goes_on(uint64_t sp, uint64_t caller, const struct call_registers *now)
{
    (void)now;
    return user_word(sp) == caller;
}

/* Moves `now` on to the return, if the jump leads there. Registers go by the numbers that instructions give them. */
ABI_INLINE bool arch_return_early(struct call_registers *now, struct early_return early)
{
    if (!x86_condition_holds(early.condition, now->flags))
        return false;
    const struct saved_registers *saved = (const struct saved_registers *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t values[] = {saved->ax, saved->cx, saved->dx,  saved->bx,  saved->sp,  saved->bp,  saved->si,  saved->di,
                         saved->r8, saved->r9, saved->r10, saved->r11, saved->r12, saved->r13, saved->r14, saved->r15};
    now->sp += early.popped_bytes;
    now->result = values[early.result_register & 15];
    return true;
}

/* A thread that is passing one of dwell's uprobes has a program counter that does not fit its other registers. */
uint64_t recent_sites[RECENT_SITES];

ABI_INLINE void remember_site(uint64_t pc)
{
    uint32_t index = (uint32_t)pc % RECENT_SITES;
    barrier_var(index);
    if (index < RECENT_SITES && recent_sites[index] != pc)
        recent_sites[index] = pc;
}

/* Where the current thread would be without the probe. Global, so that the verifier checks it once. */
__noinline uint64_t pc_without_uprobe(uint64_t pc, uint64_t sp)
{
    /* The probed instruction is stepped in a copy, which has no unwind rules. */
    struct uprobe_task *state = BPF_CORE_READ((struct task_struct___uprobes *)bpf_get_current_task(), utask);
    uint64_t into_copy = pc - BPF_CORE_READ(state, xol_vaddr);
    if (into_copy < STEP_SLOT_BYTES)
        return BPF_CORE_READ(state, vaddr) + into_copy;

    /* The trap leaves it one past the breakpoint. So does a one-byte push there, but that also aligns the stack. */
    uint32_t index = (uint32_t)(pc - 1) % RECENT_SITES;
    barrier_var(index);
    uint8_t byte = 0;
    if (index < RECENT_SITES && recent_sites[index] == pc - 1 && sp % 16 == 8)
        bpf_probe_read_user(&byte, sizeof(byte), (const void *)(pc - 1));
    return byte == BREAKPOINT ? pc - 1 : pc;
}
