/*
 * Lengths and targets come from the unwinder's decoder, which knows the shape of every instruction, and only the words
 * from a library, which knows those of its day. So one that is new costs its own text, and never its neighbours'.
 */
#include "analysis/disassembler.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "analysis/instruction_sets.h"
#include "analysis/x86_64_zydis.h"

#define SONAME_OF(major) "libcapstone.so." #major
#define SONAME(major) SONAME_OF(major)

struct disassembler {
    enum isa isa;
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

struct error *disassembler_create(enum isa isa, enum assembly_syntax syntax, struct disassembler **ret)
{
    CLEANUP(disassembler_destroy_pointer) struct disassembler *disassembler = calloc(1, sizeof(*disassembler));
    TRY_ALLOC(disassembler);
    disassembler->isa = isa;
    disassembler->syntax = syntax;
    disassembler->library = dlopen(SONAME(CS_API_MAJOR), RTLD_LAZY | RTLD_LOCAL);
    if (!disassembler->library || !LOAD(disassembler, cs_open) || !LOAD(disassembler, cs_close) ||
        !LOAD(disassembler, cs_option) || !LOAD(disassembler, cs_malloc) || !LOAD(disassembler, cs_free) ||
        !LOAD(disassembler, cs_disasm_iter))
        return error_new("%s; install Capstone (on Debian, libcapstone%d)", dlerror(), CS_API_MAJOR);

    size_t dialect = syntax == SYNTAX_ATT ? CS_OPT_SYNTAX_ATT : CS_OPT_SYNTAX_INTEL;
    if (isa == ISA_AARCH64 && disassembler->cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &disassembler->handle) != CS_ERR_OK)
        return error_new(SONAME(CS_API_MAJOR) " was built without arm64");
    if (isa == ISA_X86_64 && (disassembler->cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle) != CS_ERR_OK ||
                              disassembler->cs_option(disassembler->handle, CS_OPT_SYNTAX, dialect) != CS_ERR_OK))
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
    if (disassembler->isa == ISA_X86_64 && x86_misleads_capstone(bytes, left))
        return false;
    if (!disassembler->cs_disasm_iter(disassembler->handle, &bytes, &left, &elf_vaddr, disassembler->decoded) || left)
        return false;
    snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s", disassembler->decoded->mnemonic);
    snprintf(instruction->operands, sizeof(instruction->operands), "%s", disassembler->decoded->op_str);
    return true;
}

bool instruction_decode(enum isa isa, struct cursor code, uint64_t elf_vaddr, struct instruction *ret)
{
    return (isa == ISA_AARCH64 ? aarch64_instruction_decode : x86_instruction_decode)(code, elf_vaddr, ret);
}

void instruction_find_target(enum isa isa, struct cursor code, size_t offset, uint64_t elf_vaddr,
                             struct instruction *instruction)
{
    if (isa == ISA_AARCH64 && instruction->kind == INSTRUCTION_OTHER)
        aarch64_find_target(code, offset, elf_vaddr, instruction);
}

bool disassembler_decode(struct disassembler *disassembler, struct cursor code, uint64_t elf_vaddr,
                         struct instruction *ret)
{
    if (!instruction_decode(disassembler->isa, code, elf_vaddr, ret))
        return false;
    const uint8_t *bytes = code.at;
    bool has_words =
        disassembler->isa == ISA_AARCH64
            ? aarch64_put_into_words(cursor_u32(&code), ret) || ask_capstone(disassembler, bytes, elf_vaddr, ret)
            : ask_capstone(disassembler, bytes, elf_vaddr, ret) || ask_zydis(disassembler, bytes, elf_vaddr, ret);
    if (!has_words)
        ret->kind = INSTRUCTION_UNKNOWN;
    return true;
}
