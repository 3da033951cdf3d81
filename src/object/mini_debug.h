/* MiniDebugInfo: an ELF file with the symbols that .dynsym lacks, compressed with xz into a binary's .gnu_debugdata. */
#pragma once

#include "object/elf_file.h"

/* That file, for the caller to close. NULL if there is none, or it is damaged, too large, or of another build. */
struct elf_file *mini_debug_open(struct elf_file *binary);
