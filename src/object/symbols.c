/*
 * The table is the extents of the code symbols, sorted by start. Building it reads no function's name: the choice among
 * aliases is made at look-up, since a profile asks for few of a binary's functions.
 */
#include "object/symbols.h"

#include "base/radix.h"
#include "base/vector.h"
#include "object/go_table.h"
#include "object/symbol_table.h"

enum {
    ALIAS_LIMIT = 256,    /* symbols compared at one address */
    NESTING_LIMIT = 1024, /* symbols stepped out of in search of one that covers an address */
};

enum table_kind {
    TABLE_FULL,
    TABLE_DYNAMIC,
    TABLE_COUNT
};

#define NO_EXTENT UINT32_MAX

struct extent {
    uint64_t start;
    uint32_t size;
    uint32_t index : 31, table : 1;
};

struct symbols {
    struct go_table go;
    struct symbol_table tables[TABLE_COUNT];
    VECTOR(struct extent) extents;
    uint32_t *outer; /* for each extent, the nearest one before it that ends after it, or NO_EXTENT */
};

static uint64_t extent_end(const struct extent *extent)
{
    return extent->start + extent->size;
}

/* From the first executable byte to the last. */
static void find_code(const struct elf_file *file, uint64_t *start_ret, uint64_t *end_ret)
{
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    *start_ret = UINT64_MAX;
    *end_ret = 0;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X)) {
            *start_ret = MIN(*start_ret, segments[i].p_vaddr);
            *end_ret = MAX(*end_ret, segments[i].p_vaddr + segments[i].p_memsz);
        }
    }
}

static bool is_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

/* Arm's tools mark where code and data alternate with $x and $d, which may have a suffix after a dot. */
static bool is_mapping_symbol(const struct symbol_table *table, uint32_t index)
{
    struct text name = symbol_table_name(table, index).text;
    return (text_starts_with(name, "$x") || text_starts_with(name, "$d")) && (name.length == 2 || name.bytes[2] == '.');
}

static struct error *add_table(struct symbols *symbols, enum table_kind kind, const struct elf_file *file)
{
    uint64_t code_start, code_end;
    find_code(file, &code_start, &code_end);
    const struct symbol_table *table = &symbols->tables[kind];
    for (uint32_t index = 0; index < table->count; index++) {
        Elf64_Sym symbol = symbol_table_get(table, index);
        bool is_label =
            ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE && symbol.st_value >= code_start && symbol.st_value < code_end;
        if (!is_function(&symbol) && !is_label)
            continue;
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || symbol.st_name == 0)
            continue;
        if (symbol.st_size > UINT32_MAX || symbol.st_value + symbol.st_size < symbol.st_value)
            continue;
        if (is_label && elf_file_header(file)->e_machine == EM_AARCH64 && is_mapping_symbol(table, index))
            continue;
        struct extent extent = {symbol.st_value, (uint32_t)symbol.st_size, index, kind};
        TRY_ALLOC(VECTOR_PUSH(&symbols->extents, extent));
    }
    return NULL;
}

static struct error *link_extents(struct symbols *symbols)
{
    const struct extent *extents = symbols->extents.items;
    TRY_ALLOC(symbols->outer = malloc(symbols->extents.count * sizeof(*symbols->outer)));
    for (uint32_t i = 0; i < symbols->extents.count; i++) {
        uint32_t outer = i ? i - 1 : NO_EXTENT;
        while (outer != NO_EXTENT && extent_end(&extents[outer]) <= extent_end(&extents[i]))
            outer = symbols->outer[outer];
        symbols->outer[i] = outer;
    }
    return NULL;
}

struct error *symbols_create(struct elf_file *file, struct elf_file *debug_file, struct symbols **ret)
{
    CLEANUP(symbols_destroy_pointer) struct symbols *symbols = calloc(1, sizeof(*symbols));
    TRY_ALLOC(symbols);
    go_table_init(&symbols->go, file);

    /* The debug file comes first, since a binary may have been stripped of only some symbols. */
    struct elf_file *sources[] = {debug_file, file};
    for (size_t i = 0; i < ARRAY_SIZE(sources) && symbols_stripped(symbols); i++) {
        if (sources[i]) {
            symbols->tables[TABLE_FULL] = symbol_table_full(sources[i]);
            TRY(add_table(symbols, TABLE_FULL, sources[i]));
        }
    }
    if (file) {
        symbols->tables[TABLE_DYNAMIC] = symbol_table_dynamic(file);
        TRY(add_table(symbols, TABLE_DYNAMIC, file));
    }
    if (symbols->extents.count) {
        TRY_ALLOC(VECTOR_RADIX_SORT(&symbols->extents));
        TRY(link_extents(symbols));
    }
    *ret = TAKE(symbols);
    return NULL;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    vector_deinit(&symbols->extents);
    free(symbols->outer);
    free(symbols);
}

bool symbols_stripped(const struct symbols *symbols)
{
    return symbols->tables[TABLE_FULL].count == 0;
}

/* One of the names for an address. In each field but `name`, less is better. */
struct alias {
    struct text name;
    bool untyped, local;
    size_t underscores;
    bool obsolete, weak;
};

static struct alias read_alias(const struct symbols *symbols, const struct extent *extent)
{
    const struct symbol_table *table = &symbols->tables[extent->table];
    Elf64_Sym symbol = symbol_table_get(table, extent->index);
    struct symbol_name name = symbol_table_name(table, extent->index);
    struct alias alias = {
        .name = name.text,
        .untyped = !is_function(&symbol),
        .local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL,
        .obsolete = name.obsolete,
        .weak = ELF64_ST_BIND(symbol.st_info) == STB_WEAK,
    };
    /* As `clock_gettime`, the vDSO's function would pass for libc's calling itself. */
    if (text_starts_with(alias.name, "__vdso_"))
        return alias;
    while (alias.underscores < alias.name.length && alias.name.bytes[alias.underscores] == '_')
        alias.underscores++;
    return alias;
}

/* Underscores count before weakness: libc's `calloc` is a weak alias of `__libc_calloc`. */
static bool is_better(const struct alias *a, const struct alias *b)
{
    const int orders[] = {
        COMPARE(a->untyped, b->untyped),   COMPARE(a->local, b->local), COMPARE(a->underscores, b->underscores),
        COMPARE(a->obsolete, b->obsolete), COMPARE(a->weak, b->weak),   COMPARE(a->name.length, b->name.length),
    };
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i] < 0;
    return memcmp(a->name.bytes, b->name.bytes, a->name.length) < 0;
}

static void keep_better(struct alias *best, struct alias alias)
{
    if (alias.name.length && (!best->name.length || is_better(&alias, best)))
        *best = alias;
}

/* The last extent that starts at or before `elf_vaddr`, or NO_EXTENT. */
static uint32_t last_starting_by(const struct symbols *symbols, uint64_t elf_vaddr)
{
    uint32_t low = 0, high = (uint32_t)symbols->extents.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (symbols->extents.items[middle].start <= elf_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? low - 1 : NO_EXTENT;
}

/* The first of the extents that start where `last` does. */
static uint32_t first_alias(const struct symbols *symbols, uint32_t last)
{
    const struct extent *extents = symbols->extents.items;
    uint32_t first = last;
    while (first > 0 && last - first < ALIAS_LIMIT - 1 && extents[first - 1].start == extents[last].start)
        first--;
    return first;
}

bool symbols_find(const struct symbols *symbols, uint64_t elf_vaddr, struct symbol *ret)
{
    /* Go's own names come first, so that a program has the same ones whether or not it is stripped. */
    struct go_function function;
    if (go_table_find(&symbols->go, elf_vaddr, &function)) {
        *ret = (struct symbol){function.name, function.start, function.end, function.end};
        return true;
    }

    const struct extent *extents = symbols->extents.items;
    uint32_t last = last_starting_by(symbols, elf_vaddr);
    uint64_t until = (size_t)last + 1 < symbols->extents.count ? extents[last + 1].start : UINT64_MAX;
    until = MIN(until, function.end);
    for (unsigned steps = 0; last != NO_EXTENT && extent_end(&extents[last]) <= elf_vaddr; steps++)
        last = steps < NESTING_LIMIT ? symbols->outer[last] : NO_EXTENT;
    if (last == NO_EXTENT)
        return false;

    struct alias best = {0};
    for (uint32_t i = first_alias(symbols, last); i <= last; i++) {
        if (extent_end(&extents[i]) > elf_vaddr) {
            keep_better(&best, read_alias(symbols, &extents[i]));
            until = MIN(until, extent_end(&extents[i]));
        }
    }
    *ret = (struct symbol){best.name, extents[last].start, extent_end(&extents[last]), until};
    return best.name.length > 0;
}

/* Labels that tools put at the edges of sections, where they share an address with some function by chance. */
static bool is_marker(struct text name)
{
    static const char *const prefixes[] = {"__start_", "__stop_", "$", ".L"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

bool symbols_find_label(const struct symbols *symbols, uint64_t elf_vaddr, bool functions_only, struct symbol *ret)
{
    const struct extent *extents = symbols->extents.items;
    uint32_t last = last_starting_by(symbols, elf_vaddr);
    if (last == NO_EXTENT || extents[last].start != elf_vaddr)
        return false;

    struct alias best = {0};
    for (uint32_t i = first_alias(symbols, last); i <= last; i++) {
        struct alias alias = read_alias(symbols, &extents[i]);
        if (extents[i].size == 0 && !(alias.untyped && (functions_only || is_marker(alias.name))))
            keep_better(&best, alias);
    }
    *ret = (struct symbol){best.name, elf_vaddr};
    return best.name.length > 0;
}
