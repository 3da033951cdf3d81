/* The stubs of a procedure linkage table, which have no symbols of their own. */
#pragma once

#include "object/symbols.h"

/* A zeroed one has no stubs. */
struct plt {
    struct elf_file *file;
    struct elf_section sections[4];
};

/* The file must outlive it. */
void plt_init(struct plt *plt, struct elf_file *file);

/* The start of the stub that covers `elf_vaddr`, with the name of the function that it leads to. */
bool plt_find(const struct plt *plt, const struct symbols *symbols, uint64_t elf_vaddr, struct symbol *ret);

/* The slot of the global offset table at `elf_vaddr`, with the name of what it is filled with. */
bool plt_find_slot(const struct plt *plt, const struct symbols *symbols, uint64_t elf_vaddr, struct symbol *ret);
