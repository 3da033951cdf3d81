/* Function names from .symtab, .dynsym and Go's table. One thread at a time. */
#pragma once

#include "base/text.h"
#include "object/elf_file.h"

struct symbols;

struct symbol {
    struct text name;                        /* mangled, without a version; it lives as long as the files */
    uint64_t start_elf_vaddr, end_elf_vaddr; /* a label has no end: 0 */
    uint64_t until_elf_vaddr; /* from symbols_find(): the answer is the same from the address asked for until here */
};

/* Either file may be NULL, and both must outlive the table. A damaged table gives fewer names, not an error. */
MUST_CHECK struct error *symbols_create(struct elf_file *file, struct elf_file *debug_file, struct symbols **ret);
void symbols_destroy(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols, symbols_destroy)

/* Whether there was no .symtab, so that only exported functions have names. */
bool symbols_stripped(const struct symbols *symbols);

/* The function that covers `elf_vaddr`, by its public name if it has several. Never merely the nearest before it. */
bool symbols_find(const struct symbols *symbols, uint64_t elf_vaddr, struct symbol *ret);

/*
 * A symbol without a size at exactly `elf_vaddr`, as assembly leaves them. How far it reaches is for the caller to
 * know. With `functions_only` it must be typed as a function; otherwise any label in code will do.
 */
bool symbols_find_label(const struct symbols *symbols, uint64_t elf_vaddr, bool functions_only, struct symbol *ret);
