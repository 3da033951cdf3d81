#include "unwind/x86_64_prologue.h"

#define LONGEST_FUNCTION_BYTES (256 * KIB)

/* Pushes and the 8 bytes that align them are for a call's arguments, and are taken back after it. */
static bool makes_room(const struct x86_instruction *instruction)
{
    return instruction->effect == X86_ADDRESS && instruction->target == X86_RSP && instruction->base == X86_RSP &&
           instruction->offset < -8;
}

static bool moves_stack_freely(const struct x86_instruction *instruction)
{
    if (instruction->effect == X86_ADDRESS && instruction->target == X86_RSP)
        return instruction->base != X86_RSP && instruction->base != X86_RBP;
    if (instruction->effect == X86_LOAD || instruction->effect == X86_POP)
        return instruction->target == X86_RSP;
    return instruction->clobbered >> X86_RSP & 1;
}

/* For a function of which some paths were not followed: whether only its prologue can be making room on the stack. */
static bool makes_room_once(const struct elf_file *file, const struct cfi_fde *fde)
{
    size_t count = 0;
    struct x86_instruction instruction;
    for (uint64_t at = fde->start; at < fde->end && count < 2; at += instruction.length) {
        if (at - fde->start > LONGEST_FUNCTION_BYTES || !x86_decode(x86_code_at(file, at), at, &instruction) ||
            moves_stack_freely(&instruction))
            return false;
        count += makes_room(&instruction);
    }
    return count < 2;
}

/* A tail call, or a last call that does not return. With the frame still in place, a jump leads to a cold part. */
static bool leaves_function(const struct x86_trace *trace, const struct cfi_fde *fde)
{
    const struct x86_instruction *instruction = &trace->instruction;
    if (instruction->effect == X86_CALL)
        return trace->path.at + instruction->length == fde->end;
    return instruction->effect == X86_JUMP &&
           (instruction->destination < fde->start || instruction->destination >= fde->end) &&
           x86_trace_equal(trace->path.registers[X86_RSP], x86_trace_initial(X86_RSP, 0));
}

bool x86_follow_prologue(struct x86_trace *trace, const struct elf_file *file, const struct cfi_fde *fde,
                         uint64_t elf_vaddr, bool is_exact, struct trace_path *ret)
{
    bool has_arrived = false, saw_all = true;
    for (x86_trace_begin(trace, file, fde->start); x86_trace_next(trace);) {
        const struct x86_instruction *instruction = &trace->instruction;
        uint64_t at = trace->path.at;
        if (is_exact ? at == elf_vaddr : instruction->effect == X86_CALL && at + instruction->length == elf_vaddr + 1) {
            has_arrived = true;
            *ret = trace->path;
        }
        if (leaves_function(trace, fde))
            x86_trace_end_path(trace);
        else if (instruction->effect == X86_JUMP && instruction->route != X86_DIRECT)
            saw_all = false;
        saw_all &= trace->waiting_count < TRACE_MAX_WAITING && trace->steps < TRACE_MAX_STEPS;
    }
    return has_arrived && !trace->sp_varies && (saw_all || makes_room_once(file, fde));
}
