/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What a uprobe sees of a call on arm64. "bpf/x86_64_uprobes.h" says what each function is for. */
#pragma once

#include "abi/allocator.h"
#include "bpf/aarch64.h"
#include "bpf/maps.h"

enum {
    SEARCHED_FRAME_WORDS = 512
};

struct call_registers {
    uint64_t pc, sp, link, result, arguments[4];
};

ABI_INLINE struct call_registers arch_call_registers(const struct saved_registers *saved)
{
    return (struct call_registers){
        saved->pc, saved->sp, saved->x[AARCH64_LR], saved->x[0], {saved->x[0], saved->x[1], saved->x[2], saved->x[3]}};
}

ABI_INLINE uint64_t arch_caller(const struct call_registers *now)
{
    return now->link & ~signature_bits;
}

struct frame_search {
    uint64_t top, caller;
    bool is_found;
};

static long search_frame_word(uint32_t index, struct frame_search *search)
{
    uint64_t word = user_word(search->top - (index + 1) * sizeof(uint64_t));
    search->is_found = (word & ~signature_bits) == search->caller;
    return search->is_found;
}

/* A function that has called another has saved its link register, at no fixed place in its frame. */
ABI_INLINE bool arch_call_goes_on(uint64_t sp, uint64_t caller, const struct call_registers *now)
{
    if (now->sp == sp)
        return arch_caller(now) == caller;
    uint64_t words = (sp - now->sp) / sizeof(uint64_t);
    struct frame_search search = {sp, caller, false};
    bpf_loop(words < SEARCHED_FRAME_WORDS ? words : SEARCHED_FRAME_WORDS, search_frame_word, &search, 0);
    return search.is_found;
}

/* There are no such sites: the kernel emulates `ret`, so that is as cheap to probe as any jump. */
ABI_INLINE bool arch_return_early(struct call_registers *now, struct early_return early)
{
    (void)now;
    (void)early;
    return false;
}

/* The trap leaves the program counter at the breakpoint. */
ABI_INLINE void remember_site(uint64_t pc)
{
    (void)pc;
}

__noinline uint64_t pc_without_uprobe(uint64_t pc, uint64_t sp)
{
    (void)sp;
    struct uprobe_task *state = BPF_CORE_READ((struct task_struct___uprobes *)bpf_get_current_task(), utask);
    uint64_t into_copy = pc - BPF_CORE_READ(state, xol_vaddr);
    return into_copy <= AARCH64_INSTRUCTION_BYTES ? BPF_CORE_READ(state, vaddr) + into_copy : pc;
}
