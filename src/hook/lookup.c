#include "hook/lookup.h"

#include <link.h>
#include <string.h>

struct symbols {
    const Elf64_Sym *table;
    const char *names;
    const uint32_t *gnu_hash, *hash;
};

struct search {
    const char *name;
    bool is_past_hook;
    struct definition found;
};

static struct library extent_of(const struct dl_phdr_info *object)
{
    struct library library = {.low = UINTPTR_MAX};
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        library.low = start < library.low ? start : library.low;
        library.high = start + segment->p_memsz; /* they are in order */
    }
    return library;
}

static struct symbols symbols_of(const struct dl_phdr_info *object)
{
    const Elf64_Dyn *entry = NULL;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);

    struct symbols symbols = {0};
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has relocated these, unless they are read-only, as in the vDSO. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = (const void *)(value < object->dlpi_addr ? value + object->dlpi_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            symbols.table = address;
        else if (entry->d_tag == DT_STRTAB)
            symbols.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            symbols.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            symbols.hash = address;
    }
    return symbols;
}

static bool defines(const struct symbols *symbols, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &symbols->table[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(symbols->names + symbol->st_name, name) == 0;
}

static const Elf64_Sym *find_by_gnu_hash(const struct symbols *symbols, const char *name)
{
    uint32_t bucket_count = symbols->gnu_hash[0], first = symbols->gnu_hash[1], filter_words = symbols->gnu_hash[2];
    const uint32_t *buckets = symbols->gnu_hash + 4 + 2 * (size_t)filter_words, *chains = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((chains[index - first] | 1) == (hash | 1) && defines(symbols, index, name))
            return &symbols->table[index];
        if (chains[index - first] & 1)
            break;
    }
    return NULL;
}

static const Elf64_Sym *find_by_old_hash(const struct symbols *symbols, const char *name)
{
    uint32_t bucket_count = symbols->hash[0], hash = 0;
    const uint32_t *buckets = symbols->hash + 2, *chains = buckets + bucket_count;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index = chains[index])
        if (defines(symbols, index, name))
            return &symbols->table[index];
    return NULL;
}

static const Elf64_Sym *find_symbol(const struct dl_phdr_info *object, const char *name)
{
    struct symbols symbols = symbols_of(object);
    if (!symbols.table || !symbols.names)
        return NULL;
    if (symbols.gnu_hash)
        return find_by_gnu_hash(&symbols, name);
    return symbols.hash ? find_by_old_hash(&symbols, name) : NULL;
}

static int visit(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct library library = extent_of(object);
    if (library_holds(library, (const void *)visit)) {
        search->is_past_hook = true;
        return 0;
    }
    const Elf64_Sym *symbol = find_symbol(object, search->name);
    if (!symbol || !search->is_past_hook) {
        search->found.is_preempted |= symbol != NULL;
        return 0;
    }
    void *function = (void *)(object->dlpi_addr + symbol->st_value);
    search->found.function = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))function)() : function;
    search->found.library = library;
    return 1;
}

struct definition lookup_next(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(visit, &search);
    return search.found;
}
