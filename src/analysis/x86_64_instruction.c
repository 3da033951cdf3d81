#include <string.h>

#include "analysis/instruction_sets.h"
#include "unwind/x86_64_decode.h"

static enum instruction_kind kind_of(enum x86_effect effect)
{
    if (effect == X86_JUMP || effect == X86_BRANCH)
        return INSTRUCTION_JUMP;
    return effect == X86_CALL ? INSTRUCTION_CALL : effect == X86_RETURN ? INSTRUCTION_RETURN : INSTRUCTION_OTHER;
}

bool x86_instruction_decode(struct cursor code, uint64_t elf_vaddr, struct instruction *ret)
{
    struct x86_instruction shape;
    if (!x86_decode(code, elf_vaddr, &shape))
        return false;
    *ret = (struct instruction){shape.length, kind_of(shape.effect), .takes_address = shape.effect == X86_CONSTANT};
    ret->is_direct = (ret->kind == INSTRUCTION_CALL || ret->kind == INSTRUCTION_JUMP) && shape.route == X86_DIRECT;
    ret->target_elf_vaddr = ret->is_direct ? shape.destination : shape.operand_elf_vaddr;
    ret->is_conditional = shape.effect == X86_BRANCH;
    return true;
}

/*
 * Capstone 4 takes the index register of some AVX-512 operands for a vector. It also overlooks a prefix that makes an
 * old opcode a new instruction, so that `tpause` is a fence and `rdpid` is `rdseed`.
 */
bool x86_misleads_capstone(const uint8_t *bytes, size_t size)
{
    static const uint8_t plain_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x67, 0xf0};
    static const uint8_t groups[] = {0x00, 0x01, 0xae, 0xc7};
    bool has_selector = false;
    size_t at = 0;
    for (; at + 1 < size; at++) {
        if (bytes[at] == 0x66 || bytes[at] == 0xf2 || bytes[at] == 0xf3)
            has_selector = true;
        else if ((bytes[at] & 0xf0) != 0x40 && !memchr(plain_prefixes, bytes[at], sizeof(plain_prefixes)))
            break;
    }
    if (bytes[at] != 0x0f || at + 1 == size)
        return bytes[at] == 0x62;
    bool is_hint = bytes[at + 1] >= 0x1a && bytes[at + 1] <= 0x1e; /* once no-ops: MPX, cldemote, CET */
    bool is_endbr = bytes[at + 1] == 0x1e && at + 2 < size && (bytes[at + 2] | 1) == 0xfb && bytes[0] == 0xf3;
    return is_hint ? !is_endbr : has_selector && memchr(groups, bytes[at + 1], sizeof(groups));
}
