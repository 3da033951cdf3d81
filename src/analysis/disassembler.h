/* Machine code as text. One thread at a time. */
#pragma once

#include "abi/arch.h"
#include "base/cursor.h"
#include "base/error.h"

enum {
    MAX_INSTRUCTION_BYTES = 15
};

enum assembly_syntax {
    SYNTAX_INTEL,
    SYNTAX_ATT
};

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP, /* with or without a condition */
    INSTRUCTION_RETURN,
    INSTRUCTION_UNKNOWN, /* its length is certain, but not its meaning */
    INSTRUCTION_INVALID, /* bytes up to the next address at which an instruction is known to begin */
};

struct instruction {
    uint32_t size;
    enum instruction_kind kind;
    bool is_direct;            /* a call or jump to `target_elf_vaddr` itself */
    bool is_conditional;       /* a jump that may fall through */
    bool takes_address;        /* of `target_elf_vaddr`, and does not read it */
    uint64_t target_elf_vaddr; /* or the memory that an operand names; otherwise 0 */
    char mnemonic[64], operands[256];
};

/* As disassembler_decode(), without the mnemonic and operands, and so without a library. */
bool instruction_decode(enum isa isa, struct cursor code, uint64_t elf_vaddr, struct instruction *ret);

/* Gives a target to the instruction at `offset` in `code`, and at `elf_vaddr`, if it completes an earlier one's
 * address. */
void instruction_find_target(enum isa isa, struct cursor code, size_t offset, uint64_t elf_vaddr,
                             struct instruction *instruction);

struct disassembler;

/* Loads the library that does the work. The error says how to get it. arm64 has one syntax. */
MUST_CHECK struct error *disassembler_create(enum isa isa, enum assembly_syntax syntax, struct disassembler **ret);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_CLEANUP(struct disassembler, disassembler_destroy)

/* The instruction at the start of `code`, which lies at `elf_vaddr`. False if not even its length can be told. */
bool disassembler_decode(struct disassembler *disassembler, struct cursor code, uint64_t elf_vaddr,
                         struct instruction *ret);
