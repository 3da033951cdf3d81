/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * One step of the kernel's walk. The host compiles it too, to test it against the full walker.
 *
 * Whoever includes this defines struct step_memory and step_read().
 */
#pragma once

#include "abi/arch.h"
#include "abi/frame.h"
#include "abi/rule.h"

struct step_memory;

/* Reads one word of the stack. On failure `ret` is left alone. */
ABI_INLINE bool step_read(struct step_memory *memory, uint64_t address, uint64_t *ret);

enum step_whereabouts {
    STEP_LOST,
    STEP_IN_HAND,
    STEP_ON_STACK
};

/* Most saved registers are never needed, so a step notes where one is and leaves the reading until later. */
struct step_register {
    uint64_t word; /* the value, or its address */
    uint64_t whereabouts;
};

struct step_state {
    uint64_t frame; /* see "abi/frame.h" */
    uint64_t sp;
    struct step_register fp, extra;
};

/* Frames found by the frame pointer are at most this large. */
enum {
    FRAME_POINTER_REACH_BYTES = 1 << 20
};

ABI_INLINE bool step_fetch(struct step_register *saved, struct step_memory *memory)
{
    if (saved->whereabouts == STEP_ON_STACK && step_read(memory, saved->word, &saved->word))
        saved->whereabouts = STEP_IN_HAND;
    return saved->whereabouts == STEP_IN_HAND;
}

ABI_INLINE void step_note_saved(struct step_register *saved, uint64_t origin, int16_t at)
{
    if (at != RULE_UNCHANGED)
        *saved = (struct step_register){origin + (uint64_t)at, at == RULE_LOST ? STEP_LOST : STEP_ON_STACK};
}

/* Moves to the caller of the frame whose canonical frame address is `cfa`, which must be above `floor`. */
ABI_INLINE bool step_return(struct step_state *state, struct step_memory *memory, uint64_t cfa, uint64_t floor)
{
    uint64_t pc;
    if (cfa <= floor || !step_read(memory, cfa + (uint64_t)RETURN_ADDRESS_AT, &pc) || (int64_t)pc <= 0)
        return false;
    state->frame = pc;
    state->sp = cfa;
    return true;
}

ABI_INLINE bool step_by_cfa(struct step_state *state, const struct rule *rule, struct step_memory *memory,
                            const uint64_t *registers)
{
    uint64_t cfa;
    uint8_t base = rule->base;
    if (base == REGISTER_SP)
        cfa = state->sp;
    else if (base == REGISTER_FP && step_fetch(&state->fp, memory))
        cfa = state->fp.word;
    else if (base == REGISTER_EXTRA && step_fetch(&state->extra, memory))
        cfa = state->extra.word;
    else if (registers && base < REGISTER_COUNT)
        cfa = registers[base];
    else
        return false;

    cfa += (uint64_t)rule->offset;
    if (rule->kind == RULE_CFA_INDIRECT) {
        if (!step_read(memory, cfa, &cfa))
            return false;
        cfa += rule->addend;
    }

    uint64_t origin = cfa;
    if (rule->flags & RULE_SAVED_FROM_FP) {
        if (!step_fetch(&state->fp, memory))
            return false;
        origin = state->fp.word;
    }
    if (!step_return(state, memory, cfa, rule->flags & RULE_CHANGES_STACK ? 0 : state->sp))
        return false;
    state->frame |= (uint64_t)(rule->flags & RULE_INTERRUPTS) * (FRAME_EXACT / RULE_INTERRUPTS);
    step_note_saved(&state->fp, origin, rule->fp_at);
    step_note_saved(&state->extra, origin, rule->extra_at);
    return true;
}

ABI_INLINE bool step_by_frame_pointer(struct step_state *state, struct step_memory *memory)
{
    if (!step_fetch(&state->fp, memory))
        return false;
    uint64_t fp = state->fp.word;
    if (fp % 8 || fp - state->sp >= FRAME_POINTER_REACH_BYTES || !step_return(state, memory, fp + 16, state->sp))
        return false;
    step_note_saved(&state->fp, fp, 0);
    step_note_saved(&state->extra, fp, RULE_LOST);
    return true;
}

ABI_INLINE bool step_out_of_signal(struct step_state *state, struct step_memory *memory)
{
    uint64_t context = state->sp, pc, sp;
    if (!step_read(memory, context + SIGNAL_SP_AT, &sp) || !step_read(memory, context + SIGNAL_PC_AT, &pc) ||
        (int64_t)pc <= 0)
        return false;
    state->frame = pc | FRAME_EXACT;
    state->sp = sp;
    step_note_saved(&state->fp, context, SIGNAL_FP_AT);
    step_note_saved(&state->extra, context, SIGNAL_EXTRA_AT);
    return true;
}

/*
 * Moves `state` to the caller. False, with the state still describing this frame, if the rule leads nowhere.
 * `registers` holds every register in the innermost frame, and is NULL in all others.
 */
ABI_INLINE bool step(struct step_state *state, const struct rule *rule, struct step_memory *memory,
                     const uint64_t *registers)
{
    if (rule->kind == RULE_CFA || rule->kind == RULE_CFA_INDIRECT)
        return step_by_cfa(state, rule, memory, registers);
    if (rule->kind == RULE_FRAME_POINTER)
        return step_by_frame_pointer(state, memory);
    return rule->kind == RULE_SIGNAL && step_out_of_signal(state, memory);
}
