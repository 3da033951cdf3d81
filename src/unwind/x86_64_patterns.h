/* x86-64 code that is known by sight. */
#pragma once

#include "unwind/plan.h"

/* As their namesakes in "unwind/machine_code.h". */
size_t x86_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret);
bool x86_follows_call(const struct elf_file *file, uint64_t elf_vaddr);
uint64_t x86_described_end(const struct elf_file *file, const struct cfi_fde *fde);
uint64_t x86_entry_end(const struct elf_file *file);
bool x86_known_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret);

/*
 * The linker describes a whole procedure linkage table with one expression of the program counter. If `row` has it,
 * makes `row` the plain one that holds at `elf_vaddr`, and returns the address at which that ends. Else UINT64_MAX.
 */
uint64_t x86_resolve_linkage_row(struct cfi_row *row, uint64_t elf_vaddr);

/* Whether a function may end with an instruction of one byte at `elf_vaddr`. */
bool x86_is_short_return(const struct elf_file *file, uint64_t elf_vaddr);
