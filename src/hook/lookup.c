#include "hook/lookup.h"

#include <link.h>

struct symbols {
    const Elf64_Sym *table;
    const char *names;
    const uint32_t *gnu_hash, *hash;
};

static struct symbols symbols_of(const struct link_map *object)
{
    struct symbols symbols = {0};
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has relocated these, unless they are read-only, as in the vDSO. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = (const void *)(value < object->l_addr ? value + object->l_addr : value);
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
    const char *other = symbols->names + symbol->st_name;
    for (; *name && *name == *other; name++)
        other++;
    return *name == *other && symbol->st_shndx != SHN_UNDEF;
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

static const Elf64_Sym *find_symbol(const struct link_map *object, const char *name)
{
    struct symbols symbols = symbols_of(object);
    if (!symbols.table || !symbols.names)
        return NULL;
    if (symbols.gnu_hash)
        return find_by_gnu_hash(&symbols, name);
    return symbols.hash ? find_by_old_hash(&symbols, name) : NULL;
}

static void *function_of(const struct link_map *object, const Elf64_Sym *symbol)
{
    void *address = (void *)(object->l_addr + symbol->st_value);
    /* On arm64 a resolver is told the processor's features. Without any, it picks what runs everywhere. */
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(uint64_t))address)(0) : address;
}

void *lookup_in_libc(const char *name)
{
    const struct link_map *object = _r_debug.r_map;
    while (object && !find_symbol(object, "gnu_get_libc_version"))
        object = object->l_next;
    const Elf64_Sym *symbol = object ? find_symbol(object, name) : NULL;
    return symbol ? function_of(object, symbol) : NULL;
}

struct definition lookup_next(const char *name)
{
    struct definition found = {0};
    bool is_past_hook = false;
    for (const struct link_map *object = _r_debug.r_map; object && !found.function; object = object->l_next) {
        const Elf64_Sym *symbol = find_symbol(object, name);
        if (object->l_ld == _DYNAMIC) {
            is_past_hook = true;
        } else if (symbol && !is_past_hook) {
            found.is_preempted = true;
        } else if (symbol) {
            found.function = function_of(object, symbol);
            found.library = (struct library){.low = object->l_addr, .high = (uintptr_t)object->l_ld};
        }
    }
    return found;
}

struct late_lookup {
    const char *name;
    void *function;
};

static int look_up_under_lock(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)object;
    (void)size;
    struct late_lookup *lookup = context;
    lookup->function = lookup_next(lookup->name).function;
    return 1;
}

void *lookup_late(const char *name)
{
    struct late_lookup lookup = {.name = name};
    dl_iterate_phdr(look_up_under_lock, &lookup);
    return lookup.function;
}
