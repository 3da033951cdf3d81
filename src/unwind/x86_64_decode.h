/* Decodes as much of an x86-64 instruction as unwinding needs: its length, where it leads, and what it moves. */
#pragma once

#include "abi/arch.h"
#include "base/cursor.h"
#include "object/elf_file.h"

enum x86_effect {
    X86_OTHER, /* nothing but `clobbered` */
    X86_PADDING,
    X86_PUSH, /* of `source`, or of the word at `base` + `offset` */
    X86_POP,  /* into `target` */
    X86_LEAVE,
    X86_ADDRESS,  /* `target` = `base` + `offset`: a move, lea, or the addition of a constant */
    X86_CONSTANT, /* `target` = `destination`, an address in the file */
    X86_ADD,      /* `target` += `source` */
    X86_LOAD,     /* `target` = the word at `base` + `offset` */
    X86_STORE,    /* the word at `base` + `offset` = `source` */

    /* From here on, they change the flow of control. */
    X86_CALL,
    X86_JUMP,
    X86_BRANCH,
    X86_RETURN,
    X86_TRAP,
};

/* How a call or jump finds where to go. */
enum x86_route {
    X86_DIRECT,       /* to `destination` */
    X86_THROUGH_SLOT, /* to the address stored at `destination` */
    X86_COMPUTED,     /* perhaps from a table of addresses at `destination`, which is otherwise 0 */
};

enum {
    X86_NO_REGISTER = X86_RIP,
    X86_MAX_INSTRUCTION_BYTES = 15,

    /* Many instructions write these without naming them, so `clobbered` says nothing of them. */
    X86_IMPLICIT_REGISTERS = 1 << X86_RAX | 1 << X86_RCX | 1 << X86_RDX | 1 << X86_RSI | 1 << X86_RDI | 1 << X86_R11,
};

/* Registers go by their DWARF numbers. */
struct x86_instruction {
    uint64_t destination;
    uint64_t operand_elf_vaddr; /* of a memory operand that is relative to the instruction; otherwise 0 */
    int32_t offset;
    uint32_t clobbered; /* a bit for each register that X86_OTHER, X86_CONSTANT or X86_ADD may write */
    uint8_t length;
    uint8_t effect, route;
    uint8_t target, source, base;
};

/* Decodes the instruction at the start of `code`, which lies at `elf_vaddr`. False if it is invalid or cut short. */
bool x86_decode(struct cursor code, uint64_t elf_vaddr, struct x86_instruction *ret);

/* The file's bytes from `elf_vaddr` on; none if nothing is loaded there. */
struct cursor x86_code_at(const struct elf_file *file, uint64_t elf_vaddr);

/* The call that ends just before `elf_vaddr`, if the bytes there can be read as one. */
bool x86_call_before(const struct elf_file *file, uint64_t elf_vaddr, struct x86_instruction *ret);
