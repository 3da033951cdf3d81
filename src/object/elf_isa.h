/* The architecture of an ELF file's code. */
#pragma once

#include "abi/arch.h"
#include "object/elf_file.h"

static inline bool elf_has_known_isa(const struct elf_file *file)
{
    return elf_file_header(file)->e_machine == EM_X86_64 || elf_file_header(file)->e_machine == EM_AARCH64;
}

/* Of a file that has a known one. */
static inline enum isa elf_isa(const struct elf_file *file)
{
    return elf_file_header(file)->e_machine == EM_AARCH64 ? ISA_AARCH64 : ISA_X86_64;
}

/* The type of relocation that adds the load address to its addend. */
static inline int elf_relative_relocation(const struct elf_file *file)
{
    return BY_ISA(elf_isa(file), R_X86_64_RELATIVE, R_AARCH64_RELATIVE);
}
