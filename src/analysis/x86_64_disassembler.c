/*
 * Lengths and targets come from the unwinder's decoder, which knows the shape of every instruction, and only the words
 * from a library, which knows those of its day. So one that is new costs its own text, and never its neighbours'.
 */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "analysis/disassembler.h"
#include "analysis/x86_64_zydis.h"
#include "unwind/x86_64_decode.h"

#define SONAME_OF(major) "libcapstone.so." #major
#define SONAME(major) SONAME_OF(major)

struct disassembler {
    enum assembly_syntax syntax;
    struct zydis *zydis; /* loaded when it is first needed, if it is there */
    bool sought_zydis;

    void *library;
    csh handle;
    cs_insn *decoded;
    __typeof__(cs_open) *cs_open;
    __typeof__(cs_close) *cs_close;
    __typeof__(cs_option) *cs_option;
    __typeof__(cs_malloc) *cs_malloc;
    __typeof__(cs_free) *cs_free;
    __typeof__(cs_disasm_iter) *cs_disasm_iter;
};

#define LOAD(disassembler, function) ((disassembler)->function = dlsym((disassembler)->library, #function))

struct error *disassembler_create(enum assembly_syntax syntax, struct disassembler **ret)
{
    CLEANUP(disassembler_destroy_pointer) struct disassembler *disassembler = calloc(1, sizeof(*disassembler));
    TRY_ALLOC(disassembler);
    disassembler->syntax = syntax;
    disassembler->library = dlopen(SONAME(CS_API_MAJOR), RTLD_LAZY | RTLD_LOCAL);
    if (!disassembler->library || !LOAD(disassembler, cs_open) || !LOAD(disassembler, cs_close) ||
        !LOAD(disassembler, cs_option) || !LOAD(disassembler, cs_malloc) || !LOAD(disassembler, cs_free) ||
        !LOAD(disassembler, cs_disasm_iter))
        return error_new("%s; install Capstone (on Debian, libcapstone%d)", dlerror(), CS_API_MAJOR);

    size_t dialect = syntax == SYNTAX_ATT ? CS_OPT_SYNTAX_ATT : CS_OPT_SYNTAX_INTEL;
    if (disassembler->cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle) != CS_ERR_OK ||
        disassembler->cs_option(disassembler->handle, CS_OPT_SYNTAX, dialect) != CS_ERR_OK)
        return error_new(SONAME(CS_API_MAJOR) " was built without x86-64, or without this syntax");
    TRY_ALLOC(disassembler->decoded = disassembler->cs_malloc(disassembler->handle));
    *ret = TAKE(disassembler);
    return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler->zydis)
        zydis_destroy(disassembler->zydis);
    if (disassembler->decoded)
        disassembler->cs_free(disassembler->decoded, 1);
    if (disassembler->handle)
        disassembler->cs_close(&disassembler->handle);
    if (disassembler->library)
        dlclose(disassembler->library);
    free(disassembler);
}

static enum instruction_kind kind_of(enum x86_effect effect)
{
    if (effect == X86_JUMP || effect == X86_BRANCH)
        return INSTRUCTION_JUMP;
    return effect == X86_CALL ? INSTRUCTION_CALL : effect == X86_RETURN ? INSTRUCTION_RETURN : INSTRUCTION_OTHER;
}

/*
 * Capstone 4 takes the index register of some AVX-512 operands for a vector. It also overlooks a prefix that makes an
 * old opcode a new instruction, so that `tpause` is a fence and `rdpid` is `rdseed`.
 */
static bool misleads_capstone(const uint8_t *bytes, size_t size)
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

static bool ask_zydis(struct disassembler *disassembler, const uint8_t *bytes, uint64_t elf_vaddr,
                      struct instruction *instruction)
{
    if (!disassembler->sought_zydis)
        disassembler->zydis = zydis_load(disassembler->syntax);
    disassembler->sought_zydis = true;
    return disassembler->zydis && zydis_put_into_words(disassembler->zydis, bytes, elf_vaddr, instruction);
}

static bool ask_capstone(struct disassembler *disassembler, const uint8_t *bytes, uint64_t elf_vaddr,
                         struct instruction *instruction)
{
    size_t left = instruction->size;
    if (misleads_capstone(bytes, left))
        return false;
    if (!disassembler->cs_disasm_iter(disassembler->handle, &bytes, &left, &elf_vaddr, disassembler->decoded) || left)
        return false;
    snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s", disassembler->decoded->mnemonic);
    snprintf(instruction->operands, sizeof(instruction->operands), "%s", disassembler->decoded->op_str);
    return true;
}

bool instruction_decode(struct cursor code, uint64_t elf_vaddr, struct instruction *ret)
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

bool disassembler_decode(struct disassembler *disassembler, struct cursor code, uint64_t elf_vaddr,
                         struct instruction *ret)
{
    if (!instruction_decode(code, elf_vaddr, ret))
        return false;
    if (!ask_capstone(disassembler, code.at, elf_vaddr, ret) && !ask_zydis(disassembler, code.at, elf_vaddr, ret))
        ret->kind = INSTRUCTION_UNKNOWN;
    return true;
}
