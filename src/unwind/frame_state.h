/* The registers of the frame that a walk has reached, and the memory that it can read. */
#pragma once

#include "object/cfi.h"
#include "unwind/walk.h"

struct frame_state {
    /* A register is in hand, or on the stack with its address in `words`, or lost. Most are never needed. */
    uint64_t words[MAX_REGISTERS];
    uint64_t in_hand, on_stack;
    enum isa isa;

    const struct stack_copy *copies;
    size_t copy_count;
    uint64_t load_bias; /* of the frame's module */
};

/* Each of these returns TRUNCATION_NONE, or why the walk cannot go on. */

/* Reads 1 to 8 bytes. */
static inline enum truncation frame_read(const struct frame_state *state, uint64_t address, size_t size, uint64_t *ret)
{
    /* No frame is this large, so what lies further from the stack pointer was never going to be in a copy. */
    const uint64_t stack_reach_bytes = 1024 * MIB;
    enum truncation failure =
        address + ISA_RED_ZONE_BYTES(state->isa) - state->words[ISA_SP(state->isa)] < stack_reach_bytes
            ? TRUNCATION_COPY_LIMIT
            : TRUNCATION_BAD_STACK;

    for (size_t i = 0; i < state->copy_count; i++) {
        const struct stack_copy *copy = &state->copies[i];
        uint64_t offset = address - copy->address;
        if (offset >= copy->size || copy->size - offset < size)
            continue;
        if (copy->absent_pages) {
            uint64_t from_page_start = offset + copy->address % STACK_PAGE_BYTES;
            uint64_t first = from_page_start / STACK_PAGE_BYTES, last = (from_page_start + size - 1) / STACK_PAGE_BYTES;
            if (first < 64 && (copy->absent_pages >> first & (last > first ? 3 : 1))) {
                failure = TRUNCATION_PAGE_ABSENT;
                continue;
            }
        }
        *ret = 0;
        memcpy(ret, copy->bytes + offset, size);
        return TRUNCATION_NONE;
    }
    return failure;
}

static inline enum truncation frame_register(const struct frame_state *state, uint64_t number, uint64_t *ret)
{
    if (number >= MAX_REGISTERS || !((state->in_hand | state->on_stack) >> number & 1))
        return TRUNCATION_REGISTER_LOST;
    if (state->on_stack >> number & 1)
        return frame_read(state, state->words[number], sizeof(*ret), ret);
    *ret = state->words[number];
    return TRUNCATION_NONE;
}

/* Evaluates a DWARF expression, whose stack starts with `*cfa` unless that is NULL. */
enum truncation frame_evaluate(const struct frame_state *state, struct cursor operations, const uint64_t *cfa,
                               uint64_t *ret);
