#include "unwind/generated.h"

#include "unwind/aarch64_derive.h"
#include "unwind/x86_64_decode.h"
#include "unwind/x86_64_loose.h"

enum {
    WINDOW_BYTES = 512,
    MAX_READS = 8,
    PROLOGUE_WORDS = 2, /* the return address and the caller's frame pointer */
};

struct window {
    const struct walk_input *input;
    uint64_t address;
    size_t size, read_count;
    uint8_t bytes[WINDOW_BYTES];
};

/* An absent page of a copy holds zeroes, so the bytes stop before one. */
static struct cursor copied_at(const struct stack_copy *copy, uint64_t address)
{
    uint64_t offset = address - copy->address, end = offset, skew = copy->address % STACK_PAGE_BYTES;
    while (end < copy->size) {
        uint64_t page = (end + skew) / STACK_PAGE_BYTES;
        if (page < 64 && copy->absent_pages >> page & 1)
            break;
        end = MIN((page + 1) * STACK_PAGE_BYTES - skew, copy->size);
    }
    return end > offset ? cursor_of(copy->bytes + offset, end - offset) : cursor_of(NULL, 0);
}

static struct cursor code_at(void *context, uint64_t address)
{
    struct window *window = context;
    const struct walk_input *input = window->input;
    for (size_t i = 0; i < input->copy_count; i++) {
        struct cursor copied = copied_at(&input->copies[i], address);
        if (cursor_left(&copied) >= X86_MAX_INSTRUCTION_BYTES)
            return copied;
    }
    uint64_t offset = address - window->address;
    bool is_cut = window->size == WINDOW_BYTES && offset + X86_MAX_INSTRUCTION_BYTES > WINDOW_BYTES;
    if (offset >= window->size || is_cut) {
        window->address = address;
        window->size = 0;
        if (window->read_count++ < MAX_READS)
            window->size = input->read_code(input->context, address, window->bytes, WINDOW_BYTES);
        offset = 0;
    }
    return cursor_of(window->bytes + offset, window->size - offset);
}

static bool may_be_in_prologue(const struct walk_input *input, const struct frame_state *state)
{
    uint64_t sp = state->words[ISA_SP(state->isa)], fp, word;
    if (frame_register(state, ISA_FP(state->isa), &fp))
        return false;
    for (uint64_t at = sp; at < sp + PROLOGUE_WORDS * sizeof(word) && at != fp; at += sizeof(word))
        if (!frame_read(state, at, sizeof(word), &word) && input->find_code(input->context, word).kind != CODE_NONE)
            return true;
    return false;
}

static uint32_t word_at(void *window, uint64_t address)
{
    struct cursor code = code_at(window, address);
    return cursor_u32(&code);
}

bool generated_plan(const struct walk_input *input, const struct frame_state *state, struct plan *ret)
{
    struct window window = {.input = input};
    if (state->isa == ISA_AARCH64) {
        aarch64_derive_plan(&(struct aarch64_code){word_at, &window}, state->words[AARCH64_PC], true, ret);
        ret->is_derived = false; /* no module could be told to distrust it */
        if (ret->kind == PLAN_NONE)
            ret->kind = PLAN_FRAME_POINTER;
        return true;
    }
    loose_code_plan(&(struct loose_code){code_at, &window}, state->words[X86_RIP], ret);
    if (ret->kind != PLAN_NONE)
        return true;
    ret->kind = PLAN_FRAME_POINTER;
    return !may_be_in_prologue(input, state);
}
