#include "object/data_symbols.h"

#include "base/search.h"

/* Of several at one address the last is found, and global symbols come last in a table. */
static int compare_extents(const void *left, const void *right)
{
    const struct data_extent *a = left, *b = right;
    int order = COMPARE(a->start_elf_vaddr, b->start_elf_vaddr);
    return order ? order : COMPARE(a->index, b->index);
}

struct error *data_symbols_init(struct data_symbols *symbols, struct elf_file *file, struct elf_file *debug_file)
{
    *symbols = (struct data_symbols){0};
    if (debug_file)
        symbols->table = symbol_table_full(debug_file);
    if (!symbols->table.count)
        symbols->table = symbol_table_full(file);
    if (!symbols->table.count)
        symbols->table = symbol_table_dynamic(file);
    for (uint32_t index = 0; index < symbols->table.count; index++) {
        Elf64_Sym symbol = symbol_table_get(&symbols->table, index);
        struct data_extent extent = {symbol.st_value, symbol.st_value + symbol.st_size, index};
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_shndx != SHN_ABS)
            TRY_ALLOC(VECTOR_PUSH(&symbols->extents, extent));
    }
    VECTOR_SORT(&symbols->extents, compare_extents);
    return NULL;
}

void data_symbols_deinit(struct data_symbols *symbols)
{
    vector_deinit(&symbols->extents);
}

bool data_symbols_find(const struct data_symbols *symbols, uint64_t elf_vaddr, struct symbol *ret)
{
    size_t begun = VECTOR_COUNT_UP_TO(&symbols->extents, start_elf_vaddr, elf_vaddr);
    const struct data_extent *extent = begun ? &symbols->extents.items[begun - 1] : NULL;
    if (!extent || elf_vaddr >= extent->end_elf_vaddr)
        return false;
    *ret = (struct symbol){symbol_table_name(&symbols->table, extent->index).text, extent->start_elf_vaddr,
                           extent->end_elf_vaddr};
    return ret->name.length > 0;
}
