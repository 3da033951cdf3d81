/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The step from a thread's system stack to its goroutine's. Go's records are known by how they point at one another,
 * so nothing here needs the program's version, or even to know that it is Go.
 *
 * Whoever includes this defines struct go_memory and go_read(), besides what "abi/step.h" asks for.
 */
#pragma once

#include "abi/goroutine.h"
#include "abi/step.h"

struct go_memory;

ABI_INLINE bool go_read(struct go_memory *memory, uint64_t address, uint64_t *ret);

/* Offsets in the runtime's g, a goroutine or a system stack, and in its m, a thread. The same from Go 1.16 to 1.26. */
enum {
    GO_G_STACK_LOW_AT = 0,
    GO_G_STACK_TOP_AT = 8,
    GO_G_THREAD_AT = 48,
    GO_G_SP_AT = 56,
    GO_G_PC_AT = 64,
    GO_G_LINK_AT = 88, /* before Go 1.25, a word that is 0 comes first */

    GO_M_SYSTEM_AT = 0,
    GO_M_CURRENT_AT = 184,
    GO_M_OLD_CURRENT_AT = 192, /* before Go 1.25 */

    /* Of the running g, from the thread pointer, unless C has thread-local variables too. */
    GO_TLS_AT = BY_ISA(ISA_HOST, -8, 16),
};

/* The g that a field of the thread points at, if that points back. Else 0. */
ABI_INLINE uint64_t go_g_of_thread(struct go_memory *memory, uint64_t thread, uint64_t field_at)
{
    uint64_t g = 0, owner = 0;
    bool is_read = go_read(memory, thread + field_at, &g) && g && go_read(memory, g + GO_G_THREAD_AT, &owner);
    return is_read && owner == thread ? g : 0;
}

/* `g` may be any word. False, with `ret` cleared, unless it is one of a thread's g. */
ABI_INLINE bool goroutine_find_from(struct go_memory *memory, uint64_t g, uint64_t thread_pointer,
                                    struct goroutine *ret)
{
    *ret = (struct goroutine){0};
    uint64_t thread = 0;
    if (!g || !go_read(memory, g + GO_G_THREAD_AT, &thread) || !thread)
        return false;
    uint64_t system = go_g_of_thread(memory, thread, GO_M_SYSTEM_AT);
    if (!system)
        return false;
    go_read(memory, system + GO_G_SP_AT, &ret->system_sp);
    if (thread_pointer - thread < GO_M_OLD_CURRENT_AT) /* Go's own threads have their local storage in the m */
        go_read(memory, system + GO_G_STACK_TOP_AT, &ret->system_top);

    ret->address =
        go_g_of_thread(memory, thread, GO_M_CURRENT_AT) ?: go_g_of_thread(memory, thread, GO_M_OLD_CURRENT_AT);
    if (ret->address) {
        go_read(memory, ret->address + GO_G_STACK_LOW_AT, &ret->stack_low);
        go_read(memory, ret->address + GO_G_STACK_TOP_AT, &ret->stack_top);
        go_read(memory, ret->address + GO_G_SP_AT, &ret->sp);
        go_read(memory, ret->address + GO_G_PC_AT, &ret->pc);
        if (HOST_IS_AARCH64 && go_read(memory, ret->address + GO_G_LINK_AT, &ret->link) && !ret->link)
            go_read(memory, ret->address + GO_G_LINK_AT + sizeof(uint64_t), &ret->link);
    }
    return true;
}

/* Go code keeps its g in REGISTER_GO, whose value is `in_register`. C code does not, but leaves the local storage. */
ABI_INLINE void goroutine_find(struct go_memory *memory, uint64_t in_register, uint64_t thread_pointer,
                               struct goroutine *ret)
{
    uint64_t stored = 0;
    if (!goroutine_find_from(memory, in_register, thread_pointer, ret) &&
        go_read(memory, thread_pointer + (uint64_t)GO_TLS_AT, &stored))
        goroutine_find_from(memory, stored, thread_pointer, ret);
}

/* A callback may have moved the goroutine's stack, so a call of C notes how deep it was, and the g or 0. */
ABI_INLINE bool go_find_caller_of_c(enum isa isa, struct go_memory *memory, uint64_t note,
                                    const struct goroutine *goroutine, uint64_t *sp_ret)
{
    uint64_t depth = 0, g = 0, top = goroutine->stack_top;
    if (!go_read(memory, note + BY_ISA(isa, 0, 8), &depth) || !go_read(memory, note + BY_ISA(isa, 8, 0), &g))
        return false;
    if (g && g != goroutine->address && !go_read(memory, g + GO_G_STACK_TOP_AT, &top))
        return false;
    *sp_ret = g ? top - depth : depth;
    return true;
}

/* As step_on(), for a rule of which rule_is_go() holds. RULE_GO_CALLS_C can do with a `goroutine` that is all 0. */
ABI_INLINE bool go_step_on(enum isa isa, struct step_state *state, const struct rule *rule, struct go_memory *memory,
                           const struct goroutine *goroutine)
{
    uint64_t sp = goroutine->sp, pc = goroutine->pc;
    if (rule->kind == RULE_GO_CALLS_C) {
        if (!go_find_caller_of_c(isa, memory, state->sp + (uint64_t)rule->offset, goroutine, &sp))
            return false;
    } else if (goroutine->system_sp - state->sp > (uint64_t)BY_ISA(isa, 8, 16) || !goroutine_holds(goroutine, sp)) {
        return false; /* it is not the goroutine that this frame came from; a word may be pushed after the switch */
    }

    uint64_t slot = isa == ISA_AARCH64 ? sp : sp + rule->addend + (uint64_t)X86_RETURN_ADDRESS_AT;
    sp += rule->addend;
    if ((rule->kind != RULE_GO_GROWS && !go_read(memory, slot, &pc)) || (int64_t)pc <= 0)
        return false;
    state->frame = pc;
    state->sp = sp;
    step_note_saved(&state->fp, sp, rule->fp_at);
    if (isa == ISA_AARCH64)
        state->extra = (struct step_register){goroutine->link, rule->kind == RULE_GO_GROWS ? STEP_IN_HAND : STEP_LOST};
    return true;
}

ABI_INLINE bool go_step(struct step_state *state, const struct rule *rule, struct go_memory *memory,
                        const struct goroutine *goroutine)
{
    return go_step_on(ISA_HOST, state, rule, memory, goroutine);
}
