/* The names of variables and constants. symbols.h has those of code. */
#pragma once

#include "base/vector.h"
#include "object/symbol_table.h"
#include "object/symbols.h"

struct data_extent {
    uint64_t start_elf_vaddr, end_elf_vaddr;
    uint32_t index;
};

/* A zeroed one has no names. */
struct data_symbols {
    struct symbol_table table;
    VECTOR(struct data_extent) extents;
};

/* `debug_file` may be NULL. Both must outlive the table. */
MUST_CHECK struct error *data_symbols_init(struct data_symbols *symbols, struct elf_file *file,
                                           struct elf_file *debug_file);
void data_symbols_deinit(struct data_symbols *symbols);

/* The object that covers `elf_vaddr`. */
bool data_symbols_find(const struct data_symbols *symbols, uint64_t elf_vaddr, struct symbol *ret);
