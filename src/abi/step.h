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
    struct step_register fp, extra; /* arm64's link register is lost in any frame that has made a call */
    uint64_t signature_bits;        /* cleared from arm64's return addresses: see AARCH64_SIGNATURE_BITS */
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

/* At an interrupted instruction. `signature_bits` matters on arm64 alone. */
ABI_INLINE struct step_state step_begin(enum isa isa, const uint64_t *registers, uint64_t signature_bits)
{
    return (struct step_state){
        .frame = registers[ISA_PC(isa)] | FRAME_EXACT,
        .sp = registers[ISA_SP(isa)],
        .fp = {registers[ISA_FP(isa)], STEP_IN_HAND},
        .extra = {registers[ISA_EXTRA(isa)], STEP_IN_HAND},
        .signature_bits = signature_bits,
    };
}

/* Writes the registers with which the full walker can resume at this frame, and returns a bit for each. */
ABI_INLINE uint64_t step_hand_over(enum isa isa, struct step_state *state, struct step_memory *memory,
                                   uint64_t *registers)
{
    uint64_t known = REGISTER_BIT(ISA_PC(isa)) | REGISTER_BIT(ISA_SP(isa));
    known |= (uint64_t)step_fetch(&state->fp, memory) << ISA_FP(isa);
    known |= (uint64_t)step_fetch(&state->extra, memory) << ISA_EXTRA(isa);
    registers[ISA_PC(isa)] = state->frame & ~FRAME_EXACT;
    registers[ISA_SP(isa)] = state->sp;
    registers[ISA_FP(isa)] = state->fp.word;
    registers[ISA_EXTRA(isa)] = state->extra.word;
    return known;
}

ABI_INLINE void step_note_saved(struct step_register *saved, uint64_t origin, int16_t at)
{
    if (at != RULE_UNCHANGED)
        *saved = (struct step_register){origin + (uint64_t)at, at == RULE_LOST ? STEP_LOST : STEP_ON_STACK};
}

/* Clearing the bits of a signature does no harm to an address without one, so no rule says which are signed. */
ABI_INLINE uint64_t step_strip(enum isa isa, const struct step_state *state, uint64_t return_address)
{
    return isa == ISA_AARCH64 ? return_address & ~state->signature_bits : return_address;
}

ABI_INLINE bool step_arrive(enum isa isa, struct step_state *state, uint64_t return_address, uint64_t cfa)
{
    uint64_t pc = step_strip(isa, state, return_address);
    if ((int64_t)pc <= 0)
        return false;
    state->frame = pc;
    state->sp = cfa;
    return true;
}

/* Moves to the caller of the frame whose canonical frame address is `cfa`, which must be above `floor`. */
ABI_INLINE bool step_return(enum isa isa, struct step_state *state, struct step_memory *memory, uint64_t cfa,
                            uint64_t floor, uint64_t return_address_at)
{
    uint64_t pc;
    return cfa > floor && step_read(memory, return_address_at, &pc) && step_arrive(isa, state, pc, cfa);
}

/* An arm64 function that has not saved its link register need have no frame at all. */
ABI_INLINE bool step_return_by_link(struct step_state *state, struct step_memory *memory, uint64_t cfa, uint64_t floor)
{
    return cfa >= floor && step_fetch(&state->extra, memory) && step_arrive(ISA_AARCH64, state, state->extra.word, cfa);
}

ABI_INLINE bool step_by_cfa(enum isa isa, struct step_state *state, const struct rule *rule, struct step_memory *memory,
                            const uint64_t *registers)
{
    uint64_t cfa;
    uint8_t base = rule->base;
    if (base == ISA_SP(isa))
        cfa = state->sp;
    else if (base == ISA_FP(isa) && step_fetch(&state->fp, memory))
        cfa = state->fp.word;
    else if (base == ISA_EXTRA(isa) && step_fetch(&state->extra, memory))
        cfa = state->extra.word;
    else if (registers && base < ISA_REGISTER_COUNT(isa))
        cfa = registers[base];
    else
        return false;

    cfa += (uint64_t)rule->offset;
    if (rule->kind == RULE_CFA_INDIRECT) {
        if (!step_read(memory, cfa, &cfa))
            return false;
        cfa += rule->addend;
    }

    uint64_t origin = isa == ISA_AARCH64 && rule->flags & RULE_SAVED_FROM_BASE ? cfa - (uint64_t)rule->offset : cfa;
    if (rule->flags & RULE_SAVED_FROM_FP) {
        if (!step_fetch(&state->fp, memory))
            return false;
        origin = state->fp.word;
    }
    bool has_link = isa == ISA_AARCH64;
    uint64_t floor = rule->flags & RULE_CHANGES_STACK ? 0 : state->sp;
    uint64_t slot = has_link ? origin + (uint64_t)rule->extra_at : cfa + (uint64_t)X86_RETURN_ADDRESS_AT;
    if (has_link && rule->extra_at == RULE_UNCHANGED ? !step_return_by_link(state, memory, cfa, floor)
                                                     : !step_return(isa, state, memory, cfa, floor, slot))
        return false;
    state->frame |= (uint64_t)(rule->flags & RULE_INTERRUPTS) * (FRAME_EXACT / RULE_INTERRUPTS);
    step_note_saved(&state->fp, origin, rule->fp_at);
    step_note_saved(&state->extra, origin, has_link ? (int16_t)RULE_LOST : rule->extra_at);
    return true;
}

/* The pair of words at the frame pointer is taken to be the top of its frame. */
ABI_INLINE bool step_by_frame_pointer(enum isa isa, struct step_state *state, struct step_memory *memory)
{
    if (!step_fetch(&state->fp, memory))
        return false;
    uint64_t fp = state->fp.word;
    if (fp % 8 || fp - state->sp >= FRAME_POINTER_REACH_BYTES ||
        !step_return(isa, state, memory, fp + 16, state->sp, fp + 8))
        return false;
    step_note_saved(&state->fp, fp, 0);
    step_note_saved(&state->extra, fp, RULE_LOST);
    return true;
}

ABI_INLINE bool step_out_of_signal(enum isa isa, struct step_state *state, struct step_memory *memory)
{
    uint64_t context = state->sp, pc, sp;
    if (!step_read(memory, context + ISA_SIGNAL_SP_AT(isa), &sp) ||
        !step_read(memory, context + ISA_SIGNAL_PC_AT(isa), &pc) || (int64_t)pc <= 0)
        return false;
    state->frame = pc | FRAME_EXACT;
    state->sp = sp;
    step_note_saved(&state->fp, context, ISA_SIGNAL_FP_AT(isa));
    step_note_saved(&state->extra, context, ISA_SIGNAL_EXTRA_AT(isa));
    return true;
}

/*
 * Moves `state` to the caller. False, with the state still describing this frame, if the rule leads nowhere.
 * `registers` holds every register in the innermost frame, and is NULL in all others.
 */
ABI_INLINE bool step_on(enum isa isa, struct step_state *state, const struct rule *rule, struct step_memory *memory,
                        const uint64_t *registers)
{
    if (rule->kind == RULE_CFA || rule->kind == RULE_CFA_INDIRECT)
        return step_by_cfa(isa, state, rule, memory, registers);
    if (rule->kind == RULE_FRAME_POINTER)
        return step_by_frame_pointer(isa, state, memory);
    return rule->kind == RULE_SIGNAL && step_out_of_signal(isa, state, memory);
}

ABI_INLINE bool step(struct step_state *state, const struct rule *rule, struct step_memory *memory,
                     const uint64_t *registers)
{
    return step_on(ISA_HOST, state, rule, memory, registers);
}

/* The next three are for the host's fast loops, which take only rules of the kind RULE_CFA that have no flags. */
ABI_INLINE bool step_saves_plainly(const struct rule *rule)
{
    return rule->fp_at != RULE_LOST && rule->extra_at != RULE_LOST &&
           !(HOST_IS_AARCH64 && rule->extra_at == RULE_UNCHANGED);
}

/* Where the return address is. */
ABI_INLINE uint64_t step_plain_slot(const struct rule *rule, uint64_t cfa)
{
    return cfa + (uint64_t)BY_ISA(ISA_HOST, X86_RETURN_ADDRESS_AT, rule->extra_at);
}

ABI_INLINE void step_note_plain(struct step_state *state, const struct rule *rule, uint64_t cfa)
{
    if (rule->fp_at != RULE_UNCHANGED)
        state->fp = (struct step_register){cfa + (uint64_t)rule->fp_at, STEP_ON_STACK};
    if (HOST_IS_AARCH64)
        state->extra.whereabouts = STEP_LOST;
    else if (rule->extra_at != RULE_UNCHANGED)
        state->extra = (struct step_register){cfa + (uint64_t)rule->extra_at, STEP_ON_STACK};
}
