/* arm64 code that is known by sight. */
#pragma once

#include "unwind/plan.h"

/* As their namesakes in "unwind/machine_code.h". */
size_t aarch64_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret);
bool aarch64_follows_call(const struct elf_file *file, uint64_t elf_vaddr);
uint64_t aarch64_described_end(const struct elf_file *file, const struct cfi_fde *fde);
uint64_t aarch64_entry_end(const struct elf_file *file);
bool aarch64_known_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret);

/* Puts right what CFI commonly says of the stack just outside a frame. */
void aarch64_mend_row(struct cfi_row *row);
