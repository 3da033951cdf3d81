/* What the machine code of a file shows about unwinding it. Each architecture implements this. */
#pragma once

#include "unwind/plan.h"

/* The register in which a system call gives its result. */
enum {
    REGISTER_RESULT = X86_RAX
};

/* If a trampoline starts at `elf_vaddr`, gives its size and its plan. Functions return to one, but nothing calls it. */
size_t code_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret);

/* Whether a call instruction ends just before `elf_vaddr`. */
bool code_follows_call(const struct elf_file *file, uint64_t elf_vaddr);

/*
 * The linker describes a whole procedure linkage table with one expression of the program counter. If `row` has it,
 * makes `row` the plain one that holds at `elf_vaddr`, and returns the address at which that ends. Else UINT64_MAX.
 */
uint64_t code_resolve_linkage_row(struct cfi_row *row, uint64_t elf_vaddr);
