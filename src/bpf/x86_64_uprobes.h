/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* A thread that is passing one of dwell's uprobes has a program counter that does not fit its other registers. */
#pragma once

#include "bpf/kernel.h"

enum {
    RECENT_SITES = 4093,
    STEP_SLOT_BYTES = 16,
    BREAKPOINT = 0xcc,
};

struct uprobe_task {
    unsigned long vaddr, xol_vaddr;
} __attribute__((preserve_access_index));

struct task_struct___uprobes {
    struct uprobe_task *utask;
} __attribute__((preserve_access_index));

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
