#include "unwind/x86_64_landmarks.h"

#include "unwind/x86_64_trace.h"

static bool opens_frame(const struct x86_instruction *instruction)
{
    return (instruction->effect == X86_PUSH && instruction->source != X86_NO_REGISTER) ||
           (instruction->effect == X86_ADDRESS && instruction->target == X86_RSP && instruction->offset < 0);
}

static bool may_follow_end(enum x86_effect previous)
{
    return previous == X86_RETURN || previous == X86_JUMP || previous == X86_CALL || previous == X86_TRAP ||
           previous == X86_PADDING;
}

static bool may_start_function(enum x86_effect previous, const struct x86_instruction *instruction)
{
    if (instruction->effect == X86_PADDING || instruction->effect == X86_TRAP)
        return false;
    return previous == X86_CALL ? opens_frame(instruction) : may_follow_end(previous);
}

static bool leaves_frame_alone(const struct x86_instruction *instruction)
{
    switch (instruction->effect) {
    case X86_OTHER:
    case X86_CONSTANT:
    case X86_ADD:
        return !(instruction->clobbered >> X86_RSP & 1);
    case X86_ADDRESS:
    case X86_LOAD:
        return instruction->target != X86_RSP;
    case X86_STORE:
        return instruction->base != X86_RSP || !(X86_CALLEE_SAVED >> instruction->source & 1);
    default:
        return false;
    }
}

static void add_start(struct x86_landmarks *landmarks, uint64_t start)
{
    landmarks->start_count = MIN(landmarks->start_count + 1, ARRAY_SIZE(landmarks->starts));
    memmove(landmarks->starts + 1, landmarks->starts, (landmarks->start_count - 1) * sizeof(start));
    landmarks->starts[0] = start;
}

/* Decoding starts blind, but falls into step within a few instructions. */
void x86_find_landmarks(const struct elf_file *file, uint64_t elf_vaddr, struct x86_landmarks *ret)
{
    uint64_t at = elf_vaddr;
    for (uint64_t step = LANDMARK_REACH_BYTES / 2; step; step /= 2)
        if (elf_file_is_code(file, at - step))
            at -= step;

    *ret = (struct x86_landmarks){0};
    enum x86_effect previous = X86_TRAP;
    for (struct cursor code = x86_code_at(file, at); at <= elf_vaddr && cursor_left(&code);) {
        /* Linkers fill the gaps between sections with zeroes, which would read as additions. */
        struct x86_instruction instruction;
        if ((!*code.at && may_follow_end(previous)) || !x86_decode(code, at, &instruction))
            instruction = (struct x86_instruction){.effect = X86_TRAP, .length = 1};
        if (may_start_function(previous, &instruction))
            add_start(ret, at);
        if (at == elf_vaddr)
            return;
        if (!leaves_frame_alone(&instruction))
            ret->branch = instruction.effect == X86_BRANCH ? at : 0;

        previous = instruction.effect;
        at += instruction.length;
        cursor_bytes(&code, instruction.length);
    }
    ret->branch = 0;
}
