/* The kernel emulates pushes and direct jumps. Any other instruction it steps, which in a virtual machine is far
 * slower. */
#include "collect/probe_code.h"
#include "collect/x86_64_plain.h"
#include "unwind/x86_64_decode.h"

enum {
    SKIP_LIMIT = 16,
    SCAN_LIMIT_BYTES = 64 << 10,
};

static bool keeps_arguments(struct cursor code, bool has_one_argument)
{
    struct plain_instruction plain;
    if (!x86_decode_plain(code, &plain) || plain.stores || plain.popped_bytes)
        return false;
    bool is_later_argument = plain.target == PLAIN_RSI || plain.target == PLAIN_RDX || plain.target == PLAIN_RCX;
    return plain.target != PLAIN_RSP && plain.target != PLAIN_RDI && (has_one_argument || !is_later_argument);
}

static bool is_direct_jump(const struct x86_instruction *instruction)
{
    return (instruction->effect == X86_BRANCH || instruction->effect == X86_JUMP) && instruction->route == X86_DIRECT;
}

/* A loop would pass the probe again, with other arguments. */
static bool may_loop_back(const struct elf_file *file, uint64_t start, uint64_t size_bytes, uint64_t entry)
{
    struct x86_instruction instruction;
    for (uint64_t at = entry; at - start < size_bytes; at += instruction.length) {
        if (size_bytes > SCAN_LIMIT_BYTES || !x86_decode(x86_code_at(file, at), at, &instruction))
            return true;
        if (is_direct_jump(&instruction) && instruction.destination > start && instruction.destination <= entry)
            return true;
    }
    return false;
}

uint64_t probe_sites_find_entry(const struct elf_file *file, uint64_t start_elf_vaddr, uint64_t size_bytes,
                                bool has_one_argument)
{
    struct x86_instruction instruction;
    uint64_t at = start_elf_vaddr;
    for (int i = 0; i < SKIP_LIMIT && at - start_elf_vaddr < size_bytes; i++, at += instruction.length) {
        if (!x86_decode(x86_code_at(file, at), at, &instruction))
            break;
        if (instruction.effect == X86_PUSH || is_direct_jump(&instruction))
            return may_loop_back(file, start_elf_vaddr, size_bytes, at) ? start_elf_vaddr : at;
        if (!keeps_arguments(x86_code_at(file, at), has_one_argument))
            break;
    }
    return start_elf_vaddr;
}

bool probe_code_decode(const struct elf_file *file, uint64_t elf_vaddr, struct flow *ret)
{
    static const uint8_t effects[] = {
        [X86_JUMP] = FLOW_JUMP, [X86_BRANCH] = FLOW_BRANCH, [X86_RETURN] = FLOW_RETURN, [X86_TRAP] = FLOW_TRAP};
    struct x86_instruction instruction;
    if (!x86_decode(x86_code_at(file, elf_vaddr), elf_vaddr, &instruction))
        return false;
    enum flow_route route = instruction.route == X86_DIRECT         ? FLOW_DIRECT
                            : instruction.route == X86_THROUGH_SLOT ? FLOW_THROUGH_SLOT
                                                                    : FLOW_COMPUTED;
    *ret = (struct flow){instruction.length, effects[instruction.effect], route, instruction.destination};
    return true;
}
