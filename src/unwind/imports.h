/* What the name of an imported function says about it. */
#pragma once

#include "object/elf_file.h"

/* Whether the loader fills the slot at `elf_vaddr` with a function of the C or C++ runtime that never returns. */
bool import_never_returns(struct elf_file *file, uint64_t elf_vaddr);
