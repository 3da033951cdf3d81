/* The layouts are those of pcHeader, moduledata and _func in Go's runtime package. */
#include "object/go_table.h"

#include "object/elf_isa.h"

#define UNKNOWN_FORMAT "its Go function table is obfuscated, or not from Go 1.16 to 1.26; build it with one of those"
#define DAMAGED "its Go function table is damaged or obfuscated; build or install it again"

enum {
    MAX_NAME_BYTES = 16 << 10,
    MAX_VALUES = 1 << 18, /* in one function */

    HEADER_MAGIC_END = 8,
    INLINE_INDEX_VALUES = 2, /* PCDATA_InlTreeIndex */
    INLINE_TREE_DATA = 3,    /* FUNCDATA_InlTree */
    FLAG_WRITES_SP = 1 << 1,
};

/* Words of the runtime's description of the module. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_FIRST_PC = 20,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    MODULE_WORDS
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    return bytes;
}

bool go_built(const struct elf_file *file)
{
    return elf_file_stated_bytes(file, ".go.buildinfo") || elf_file_stated_bytes(file, ".gopclntab");
}

static enum go_format format_of(const struct go_table *table, struct cursor header)
{
    uint32_t pointers_and_instructions = 8 << 24 | table->instruction_bytes
                                                       << 16; /* their least sizes, after two bytes of padding */
    uint32_t magic = cursor_u32(&header);
    if (cursor_u32(&header) != pointers_and_instructions)
        return GO_FORMAT_NONE;
    if (magic == 0xfffffffa)
        return GO_FORMAT_1_16;
    return magic == 0xfffffff0 ? GO_FORMAT_1_18 : magic == 0xfffffff1 ? GO_FORMAT_1_20 : GO_FORMAT_NONE;
}

/* Addresses and offsets in the list of functions are as wide as each other. */
static size_t entry_bytes(const struct go_table *table)
{
    return table->format == GO_FORMAT_1_16 ? sizeof(uint64_t) : sizeof(uint32_t);
}

static uint64_t read_entry(const struct go_table *table, struct cursor *cursor)
{
    return table->format == GO_FORMAT_1_16 ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* The list ends with an entry for the end of the last function. */
static uint64_t start_of(const struct go_table *table, uint32_t index)
{
    struct cursor entry = from(table->functions, 2 * entry_bytes(table) * index);
    return table->text_elf_vaddr + read_entry(table, &entry);
}

/* Gives false unless the parts follow one another. */
static bool read_header(struct go_table *table, struct cursor whole)
{
    struct cursor header = from(whole, HEADER_MAGIC_END);
    uint64_t count = cursor_u64(&header);
    cursor_bytes(&header, table->format == GO_FORMAT_1_16 ? 8 : 16); /* the files' count, and a word now unused */

    struct cursor *parts[] = {&table->names, &table->units, &table->files, &table->values};
    uint64_t offset = cursor_u64(&header);
    struct cursor rest = from(whole, offset);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        uint64_t next = cursor_u64(&header);
        *parts[i] = cursor_split(&rest, next - offset);
        offset = next;
    }
    table->functions = rest;
    table->function_count = (uint32_t)count;
    return !header.failed && !rest.failed && count && count < cursor_left(&rest) / (2 * entry_bytes(table)) &&
           count < UINT32_MAX;
}

/* Most linkers leave a pointer's value in the file too, but some have it only in its relocation. */
static void relocate(struct elf_section relocations, int relative, uint64_t elf_vaddr, uint64_t words[MODULE_WORDS])
{
    for (struct cursor rest = cursor_of(relocations.bytes, relocations.size); cursor_left(&rest);) {
        Elf64_Rela entry;
        cursor_copy(&rest, &entry, sizeof(entry));
        uint64_t index = (entry.r_offset - elf_vaddr) / sizeof(*words);
        if (index < MODULE_WORDS && (int)ELF64_R_TYPE(entry.r_info) == relative)
            words[index] = (uint64_t)entry.r_addend;
    }
}

/* The description starts with pointers to the header and to the names. Gives its address, or 0. */
static uint64_t search_data(struct elf_section data, uint64_t header, uint64_t names)
{
    const uint64_t wanted[] = {[MODULE_HEADER] = header, [MODULE_NAMES] = names};
    const uint8_t *found = data.size ? memmem(data.bytes, data.size, wanted, sizeof(wanted)) : NULL;
    return found ? data.elf_vaddr + (uint64_t)(found - data.bytes) : 0;
}

static uint64_t search_relocations(struct elf_section relocations, struct elf_section data, uint64_t header)
{
    for (struct cursor rest = cursor_of(relocations.bytes, relocations.size); cursor_left(&rest);) {
        Elf64_Rela entry;
        cursor_copy(&rest, &entry, sizeof(entry));
        if ((uint64_t)entry.r_addend == header && entry.r_offset - data.elf_vaddr < data.size)
            return entry.r_offset;
    }
    return 0;
}

static struct elf_section either_section(struct elf_file *file, const char *name, const char *other_name)
{
    struct elf_section section;
    bool found = elf_file_stored_section(file, name, &section) || elf_file_stored_section(file, other_name, &section);
    return found ? section : (struct elf_section){0};
}

static bool read_module(struct go_table *table, struct elf_file *file, uint64_t header, uint64_t names)
{
    struct elf_section data = either_section(file, ".go.module", ".noptrdata");
    uint64_t words[MODULE_WORDS], module = search_data(data, header, names);
    struct elf_section relocations = module ? (struct elf_section){0} : either_section(file, ".rela.dyn", ".rela");
    module = module ? module : search_relocations(relocations, data, header);

    struct cursor bytes = from(cursor_of(data.bytes, data.size), module - data.elf_vaddr);
    cursor_copy(&bytes, words, sizeof(words));
    relocate(relocations, elf_relative_relocation(file), module, words);
    if (table->format != GO_FORMAT_1_16) {
        table->text_elf_vaddr = words[MODULE_TEXT];
        table->data_elf_vaddr =
            words[table->format == GO_FORMAT_1_18 ? MODULE_FUNCTION_DATA_1_18 : MODULE_FUNCTION_DATA_1_20];
    }
    return module && words[MODULE_NAMES] == names && words[MODULE_FIRST_PC] == start_of(table, 0);
}

static bool is_in_order(const struct go_table *table)
{
    uint64_t previous = start_of(table, 0);
    for (uint32_t i = 1; i <= table->function_count; i++) {
        uint64_t start = start_of(table, i);
        if (start < previous)
            return false;
        previous = start;
    }
    return elf_file_is_code(table->file, start_of(table, 0)) && elf_file_is_code(table->file, previous - 1);
}

/* Before Go 1.26, a system linker that makes position-independent code puts the table among other data. */
static struct elf_section find_header(const struct go_table *table, struct elf_file *file)
{
    struct elf_section section = either_section(file, ".gopclntab", ".data.rel.ro.gopclntab");
    if (section.size || !elf_file_stored_section(file, ".data.rel.ro", &section))
        return section;
    for (size_t at = 0; at < section.size; at += sizeof(uint64_t)) {
        struct cursor rest = cursor_of(section.bytes + at, section.size - at);
        struct go_table trial = {.format = format_of(table, rest)};
        if (trial.format && read_header(&trial, rest))
            return (struct elf_section){rest.at, cursor_left(&rest), section.elf_vaddr + at};
    }
    return (struct elf_section){0};
}

void go_table_init(struct go_table *table, struct elf_file *file)
{
    *table = (struct go_table){.file = file};
    if (!file || !elf_has_known_isa(file) || !go_built(file))
        return;
    table->instruction_bytes = BY_ISA(elf_isa(file), 1, AARCH64_INSTRUCTION_BYTES);
    struct elf_section section = find_header(table, file);
    struct cursor whole = cursor_of(section.bytes, section.size);
    table->format = format_of(table, whole);
    if (!table->format)
        table->problem = UNKNOWN_FORMAT;
    else if (!read_header(table, whole) ||
             !read_module(table, file, section.elf_vaddr, section.elf_vaddr + (uint64_t)(table->names.at - whole.at)) ||
             !is_in_order(table))
        *table = (struct go_table){.file = file, .problem = DAMAGED};
}

struct text go_table_text(struct cursor texts, uint32_t offset)
{
    if (offset) {
        cursor_bytes(&texts, offset - 1);
        if (cursor_u8(&texts))
            return text_of("");
    }
    texts = cursor_split(&texts, MIN(cursor_left(&texts), (size_t)MAX_NAME_BYTES));
    struct text text = cursor_string(&texts);
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)text.bytes[i] < ' ')
            return text_of("");
    return text;
}

struct go_values go_values_of(const struct go_table *table, const struct go_function *function, uint32_t which)
{
    return (struct go_values){.value = -1,
                              .unit_bytes = table->instruction_bytes,
                              .end = function->start,
                              .rest = which ? from(table->values, which) : cursor_of(NULL, 0)};
}

bool go_values_seek(struct go_values *values, uint64_t elf_vaddr)
{
    while (values->end <= elf_vaddr) {
        uint32_t change = (uint32_t)cursor_uleb(&values->rest);
        if ((!change && values->count) || values->count == MAX_VALUES)
            cursor_fail(&values->rest);
        uint32_t length = (uint32_t)cursor_uleb(&values->rest);
        if (values->rest.failed)
            return false;
        values->value = (int32_t)((uint32_t)values->value + (change & 1 ? ~(change >> 1) : change >> 1));
        values->end += (uint64_t)length * values->unit_bytes;
        values->count++;
    }
    return true;
}

/* `rest` is at the function's optional values, which its data follow. */
static void read_inlining(const struct go_table *table, struct cursor rest, uint32_t value_count, uint8_t data_count,
                          struct go_function *function)
{
    struct cursor values = from(cursor_split(&rest, (uint64_t)value_count * 4), INLINE_INDEX_VALUES * sizeof(uint32_t));
    function->inline_values = cursor_u32(&values);
    if (data_count <= INLINE_TREE_DATA || rest.failed)
        return;
    cursor_bytes(&rest, (size_t)(rest.at - table->functions.at) % entry_bytes(table));
    cursor_bytes(&rest, INLINE_TREE_DATA * entry_bytes(table));
    uint64_t tree = read_entry(table, &rest);
    if (!rest.failed && tree != UINT32_MAX)
        function->inline_tree_elf_vaddr = table->data_elf_vaddr + tree;
}

static bool read_function(const struct go_table *table, uint32_t index, struct go_function *ret)
{
    struct cursor entry = from(table->functions, (2 * (uint64_t)index + 1) * entry_bytes(table));
    struct cursor fields = from(table->functions, read_entry(table, &entry));
    *ret = (struct go_function){.start = table->text_elf_vaddr + read_entry(table, &fields)};
    ret->name = go_table_text(table->names, cursor_u32(&fields));
    cursor_bytes(&fields, 8); /* the arguments' size, and where deferred calls return */
    ret->sp_values = cursor_u32(&fields);
    ret->file_values = cursor_u32(&fields);
    ret->line_values = cursor_u32(&fields);
    uint32_t value_count = cursor_u32(&fields);
    ret->first_file = cursor_u32(&fields);
    cursor_bytes(&fields, table->format == GO_FORMAT_1_20 ? 5 : 1); /* the first line, and the function's role */
    ret->may_write_sp = cursor_u16(&fields) & FLAG_WRITES_SP;
    uint8_t data_count = cursor_u8(&fields);
    read_inlining(table, fields, value_count, data_count, ret);

    /* Only the values tell where the code ends. C functions, which Go's own linker lists too, have none. */
    struct go_values sizes = go_values_of(table, ret, ret->sp_values);
    go_values_seek(&sizes, start_of(table, index + 1));
    ret->end = sizes.end;
    return !fields.failed && ret->name.length && ret->start == start_of(table, index) &&
           ret->end <= start_of(table, index + 1);
}

bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *ret)
{
    uint32_t count = table->format ? table->function_count + 1 : 0, low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (start_of(table, middle) <= elf_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    if (low && low < count && read_function(table, low - 1, ret) && elf_vaddr < ret->end)
        return true;
    *ret = (struct go_function){.end = low < count ? start_of(table, low) : UINT64_MAX};
    return false;
}
