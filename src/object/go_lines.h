/* From an address in Go code to its source line and the chain of inlined calls, by Go's own table. */
#pragma once

#include "object/dwarf.h"
#include "object/go_table.h"

/* A longer chain counts as damage. */
enum {
    GO_MAX_FRAMES = 64
};

/* As dwarf_find(). 0 outside Go's code, and where any part of the chain is damaged. */
size_t go_lines_find(const struct go_table *table, uint64_t elf_vaddr, struct source_frame frames[GO_MAX_FRAMES]);
