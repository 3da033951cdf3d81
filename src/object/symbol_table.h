/* Where an ELF file keeps its symbols. Nothing here reads a symbol until it is asked for. */
#pragma once

#include "base/cursor.h"
#include "object/elf_file.h"

/* Symbols after this many in one table are ignored. */
#define SYMBOL_TABLE_LIMIT (1U << 24)

/* Longer names are cut. */
#define SYMBOL_NAME_LIMIT_BYTES (16 * KIB)

/* A zeroed table is empty. */
struct symbol_table {
    struct cursor symbols, names;
    struct cursor versions; /* of dynamic symbols; those in .symtab have theirs in the name */
    uint32_t count;
};

struct symbol_name {
    struct text text; /* without the version; empty if it is damaged */
    bool obsolete;    /* kept only for programs linked against an older version */
};

/* .symtab */
struct symbol_table symbol_table_full(struct elf_file *file);

/* .dynsym, found as the loader finds it, so that it needs no section headers. */
struct symbol_table symbol_table_dynamic(const struct elf_file *file);

static inline Elf64_Sym symbol_table_get(const struct symbol_table *table, uint32_t index)
{
    Elf64_Sym symbol;
    struct cursor cursor = table->symbols;
    cursor_bytes(&cursor, index * sizeof(symbol));
    cursor_copy(&cursor, &symbol, sizeof(symbol));
    return symbol;
}

struct symbol_name symbol_table_name(const struct symbol_table *table, uint32_t index);

/* The symbol of this name that the file defines and exports. It is quick where there is a GNU hash table. */
bool symbol_find_export(const struct elf_file *file, const char *name, Elf64_Sym *ret);

/* The same in any table, by looking at each symbol. */
bool symbol_table_find(const struct symbol_table *table, const char *name, Elf64_Sym *ret);
