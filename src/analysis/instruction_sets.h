/* What the disassembler knows of each architecture without a library. Private to this folder. */
#pragma once

#include "analysis/disassembler.h"

/* As instruction_decode(). */
bool x86_instruction_decode(struct cursor code, uint64_t elf_vaddr, struct instruction *ret);
bool aarch64_instruction_decode(struct cursor code, uint64_t elf_vaddr, struct instruction *ret);

/* Whether Capstone would give wrong words for the instruction. */
bool x86_misleads_capstone(const uint8_t *bytes, size_t size);

/* Fills in the words of common instructions that are newer than Capstone 4. False for any other. */
bool aarch64_put_into_words(uint32_t word, struct instruction *instruction);

/* As instruction_find_target(). */
void aarch64_find_target(struct cursor code, size_t offset, uint64_t elf_vaddr, struct instruction *instruction);
