#include "object/symbol_table.h"

enum {
    DYNAMIC_ENTRY_LIMIT = 1 << 16,
    VERSION_HIDDEN = 0x8000,
    GNU_HASH_SEED = 5381,
    GNU_HASH_FACTOR = 33,
};

static uint32_t count_that_fits(struct cursor symbols, uint64_t count)
{
    return (uint32_t)MIN(MIN(count, SYMBOL_TABLE_LIMIT), cursor_left(&symbols) / sizeof(Elf64_Sym));
}

struct symbol_table symbol_table_full(struct elf_file *file)
{
    size_t count;
    const Elf64_Shdr *sections = elf_file_sections(file, &count);
    size_t index = 0;
    while (index < count && sections[index].sh_type != SHT_SYMTAB)
        index++;

    struct elf_section symbols, names;
    if (!elf_file_section_at(file, index, &symbols) || !elf_file_section_at(file, sections[index].sh_link, &names))
        return (struct symbol_table){0};
    struct symbol_table table = {cursor_of(symbols.bytes, symbols.size), cursor_of(names.bytes, names.size)};
    table.count = count_that_fits(table.symbols, SYMBOL_TABLE_LIMIT);
    return table;
}

static struct cursor cursor_at(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct elf_section section;
    return elf_file_bytes_at(file, elf_vaddr, &section) ? cursor_of(section.bytes, section.size) : (struct cursor){0};
}

/* No field holds the number of dynamic symbols. The last is at the end of the hash chain that starts last. */
static uint64_t count_by_gnu_hash(struct cursor hash)
{
    uint32_t bucket_count = cursor_u32(&hash), first_hashed = cursor_u32(&hash), bloom_words = cursor_u32(&hash);
    cursor_bytes(&hash, sizeof(uint32_t) + (uint64_t)bloom_words * sizeof(uint64_t));
    if (bucket_count > SYMBOL_TABLE_LIMIT)
        return 0;

    uint64_t last = 0;
    for (uint32_t i = 0; i < bucket_count && !hash.failed; i++) {
        uint32_t chain_start = cursor_u32(&hash);
        last = MAX(last, chain_start);
    }
    if (hash.failed || last < first_hashed)
        return 0;
    cursor_bytes(&hash, (last - first_hashed) * sizeof(uint32_t));
    while (!hash.failed && last < SYMBOL_TABLE_LIMIT && !(cursor_u32(&hash) & 1))
        last++;
    return hash.failed ? 0 : last + 1;
}

/* The second word is the length of the chain array, which has an entry for each symbol. */
static uint64_t count_by_hash(struct cursor hash)
{
    cursor_u32(&hash);
    return cursor_u32(&hash);
}

/* The table is not counted yet. */
static struct symbol_table read_dynamic(const struct elf_file *file, struct cursor *hash, struct cursor *gnu_hash)
{
    struct symbol_table table = {0};
    *hash = *gnu_hash = (struct cursor){0};
    const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return table;

    struct cursor entries = cursor_at(file, segment->p_vaddr);
    uint64_t names_bytes = 0;
    for (unsigned i = 0; i < DYNAMIC_ENTRY_LIMIT; i++) {
        uint64_t tag = cursor_u64(&entries), value = cursor_u64(&entries);
        if (tag == DT_NULL || entries.failed)
            break;
        if (tag == DT_SYMTAB)
            table.symbols = cursor_at(file, value);
        else if (tag == DT_STRTAB)
            table.names = cursor_at(file, value);
        else if (tag == DT_STRSZ)
            names_bytes = value;
        else if (tag == DT_VERSYM)
            table.versions = cursor_at(file, value);
        else if (tag == DT_HASH)
            *hash = cursor_at(file, value);
        else if (tag == DT_GNU_HASH)
            *gnu_hash = cursor_at(file, value);
    }
    table.names = cursor_of(table.names.at, MIN(names_bytes, cursor_left(&table.names)));
    return table;
}

struct symbol_table symbol_table_dynamic(const struct elf_file *file)
{
    struct cursor hash, gnu_hash;
    struct symbol_table table = read_dynamic(file, &hash, &gnu_hash);
    table.count = count_that_fits(table.symbols, hash.at ? count_by_hash(hash) : count_by_gnu_hash(gnu_hash));
    return table;
}

struct symbol_name symbol_table_name(const struct symbol_table *table, uint32_t index)
{
    struct cursor names = table->names, versions = table->versions;
    cursor_bytes(&names, symbol_table_get(table, index).st_name);
    cursor_bytes(&versions, index * sizeof(Elf64_Versym));
    struct symbol_name name = {text_of(""), cursor_u16(&versions) & VERSION_HIDDEN};

    size_t left = cursor_left(&names);
    size_t length = left ? strnlen((const char *)names.at, MIN(left, SYMBOL_NAME_LIMIT_BYTES)) : 0;
    if (length == left) /* it has no end, so it may be only part of a name */
        return name;
    name.text = (struct text){(const char *)names.at, length};

    /* name@@VERSION is the default version, and name@VERSION an older one. */
    const char *at_sign = memchr(name.text.bytes, '@', length);
    if (at_sign) {
        name.text.length = (size_t)(at_sign - name.text.bytes);
        name.obsolete = at_sign[1] != '@';
    }
    return name;
}

static bool defines(const struct symbol_table *table, uint32_t index, const char *name, Elf64_Sym *ret)
{
    *ret = symbol_table_get(table, index);
    return ret->st_shndx != SHN_UNDEF && text_equal(symbol_table_name(table, index).text, text_of(name));
}

bool symbol_table_find(const struct symbol_table *table, const char *name, Elf64_Sym *ret)
{
    for (uint32_t index = 0; index < table->count; index++) {
        if (defines(table, index, name, ret))
            return true;
    }
    return false;
}

bool symbol_find_export(const struct elf_file *file, const char *name, Elf64_Sym *ret)
{
    struct cursor hash, gnu_hash;
    struct symbol_table table = read_dynamic(file, &hash, &gnu_hash);
    if (!gnu_hash.at) {
        table.count = count_that_fits(table.symbols, count_by_hash(hash));
        return symbol_table_find(&table, name, ret);
    }

    uint32_t wanted = GNU_HASH_SEED;
    for (const char *at = name; *at; at++)
        wanted = wanted * GNU_HASH_FACTOR + (uint8_t)*at;
    uint32_t bucket_count = cursor_u32(&gnu_hash), first_hashed = cursor_u32(&gnu_hash);
    cursor_bytes(&gnu_hash, sizeof(uint32_t) + (uint64_t)cursor_u32(&gnu_hash) * sizeof(uint64_t));
    struct cursor buckets = cursor_split(&gnu_hash, (uint64_t)bucket_count * sizeof(uint32_t));
    cursor_bytes(&buckets, bucket_count ? wanted % bucket_count * sizeof(uint32_t) : 0);
    uint32_t index = cursor_u32(&buckets);
    if (!index || index < first_hashed)
        return false;

    /* The lowest bit of each hash in a chain says whether it is the last. */
    cursor_bytes(&gnu_hash, (uint64_t)(index - first_hashed) * sizeof(uint32_t));
    for (uint32_t link = 0; !(link & 1) && !gnu_hash.failed && index < SYMBOL_TABLE_LIMIT; index++) {
        link = cursor_u32(&gnu_hash);
        if ((link | 1) == (wanted | 1) && defines(&table, index, name, ret))
            return true;
    }
    return false;
}
