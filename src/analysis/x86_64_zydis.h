/* Zydis, for the instructions that Capstone does not know or gets wrong. Private to this folder. */
#pragma once

#include "analysis/disassembler.h"

struct zydis;

/* NULL if the library is not installed. */
struct zydis *zydis_load(enum assembly_syntax syntax);
void zydis_destroy(struct zydis *zydis);

/* Fills in the words of an instruction whose size is known. False unless it reads as one of just that size. */
bool zydis_put_into_words(const struct zydis *zydis, const uint8_t *bytes, uint64_t elf_vaddr,
                          struct instruction *instruction);
