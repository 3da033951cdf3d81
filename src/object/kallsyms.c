/*
 * kallsyms gives no sizes, so a function is taken to reach the next symbol. Symbols that are not functions are kept
 * without their names, to end the one before them.
 */
#include "object/kallsyms.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/search.h"
#include "base/vector.h"

enum {
    LINE_LIMIT_BYTES = 1024, /* the kernel allows 512 for a name */
    LINE_LIMIT = 1 << 22,
    FUNCTION_LIMIT_BYTES = 128 * KIB, /* how far a function reaches when nothing ends it */
    PADDING_LIMIT_BYTES = 64,
};

/* Of the symbols at one address, the first of the lowest rank is used. */
enum rank {
    RANK_FUNCTION,
    RANK_COMPATIBILITY, /* a system call without arguments has one body for its 64-bit and 32-bit entries */
    RANK_PADDING,
    RANK_BOUNDARY,
};

struct entry {
    uint64_t address; /* of its padding, if it has any */
    uint32_t name;    /* offset in `strings` */
    uint16_t module;  /* row of `modules` */
    uint8_t padding_bytes, rank;
};

static const char *const landmark_names[] = {"_text", "_stext", "_etext", "_edata"};

struct kallsyms {
    VECTOR(struct entry) entries;
    VECTOR(uint32_t) modules; /* offsets in `strings` */
    struct buffer strings;
    uint64_t landmarks[ARRAY_SIZE(landmark_names)];
};

struct line {
    uint64_t address;
    char type;
    const char *name, *module;
};

struct parser {
    struct kallsyms *kallsyms;
    bool past_text; /* of the kernel itself, whose symbols come first and in order */
    bool has_addresses;
};

static bool is_function(const struct entry *entry)
{
    return entry->rank < RANK_PADDING;
}

/* Returns what follows it. strtoull() would take a quarter of the time for the whole file. */
static char *read_address(char *text, uint64_t *ret)
{
    uint64_t address = 0;
    for (; isxdigit((uint8_t)*text); text++)
        address = address << 4 | (uint64_t)((*text & 0xf) + 9 * (*text >> 6));
    *ret = address;
    return text;
}

/* "ffffffffc0a01000 t name\t[module]" */
static bool split_line(char *text, struct line *ret)
{
    char *rest = read_address(text, &ret->address);
    if (rest == text || rest[0] != ' ' || rest[1] == '\0' || rest[2] != ' ')
        return false;
    ret->type = rest[1];
    ret->name = rest + 3;
    ret->module = "";
    rest += 3 + strcspn(rest + 3, "\t\n");
    if (string_starts_with(rest, "\t[")) {
        ret->module = rest + 2;
        rest[strcspn(rest, "]\n")] = '\0';
    }
    *rest = '\0';
    return ret->name[0] != '\0';
}

static bool is_section_marker(const char *name)
{
    static const char *const names[] = {"_text", "_stext", "_etext", "_sinittext", "_einittext", "__init_begin"};
    if (name[0] != '_' || string_starts_with(name, "__pfx_"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    const char *suffix = strstr(name, "_text_");
    return name[1] == '_' && suffix && (strcmp(suffix, "_text_start") == 0 || strcmp(suffix, "_text_end") == 0);
}

static enum rank rank_line(struct parser *parser, const struct line *line)
{
    if (is_section_marker(line->name)) {
        if (strcmp(line->name, "_etext") == 0 || strcmp(line->name, "_einittext") == 0)
            parser->past_text = true;
        else if (strcmp(line->name, "_sinittext") == 0)
            parser->past_text = false;
        return RANK_BOUNDARY;
    }
    if (!strchr("tTwW", line->type) || (parser->past_text && line->module[0] == '\0'))
        return RANK_BOUNDARY;
    /* Since 6.2, half of all symbols only mark the padding before a function. */
    if (string_starts_with(line->name, "__pfx_") || string_starts_with(line->name, "__cfi_"))
        return RANK_PADDING;
    return string_starts_with(line->name, "__ia32_") ? RANK_COMPATIBILITY : RANK_FUNCTION;
}

static uint32_t add_string(struct kallsyms *kallsyms, const char *string)
{
    uint32_t offset = (uint32_t)kallsyms->strings.length;
    buffer_append(&kallsyms->strings, string, strlen(string) + 1);
    return offset;
}

/* A module's symbols come together, so only the last module is compared. */
static struct error *add_module(struct kallsyms *kallsyms, const char *name, uint16_t *ret)
{
    size_t count = kallsyms->modules.count;
    if (count == 0 || strcmp(kallsyms->strings.bytes + kallsyms->modules.items[count - 1], name) != 0) {
        if (count > UINT16_MAX)
            return error_new("more than %d modules", UINT16_MAX);
        TRY_ALLOC(VECTOR_PUSH(&kallsyms->modules, add_string(kallsyms, name)) && !kallsyms->strings.failed);
    }
    *ret = (uint16_t)(kallsyms->modules.count - 1);
    return NULL;
}

/* The count of landmarks if it is none. */
static size_t find_landmark(const char *name)
{
    size_t i = 0;
    while (i < ARRAY_SIZE(landmark_names) && strcmp(name, landmark_names[i]) != 0)
        i++;
    return i;
}

static struct error *add_line(struct parser *parser, const struct line *line)
{
    struct kallsyms *kallsyms = parser->kallsyms;
    parser->has_addresses |= line->address != 0;
    if (line->name[0] == '_' && line->name[1] != '_' && find_landmark(line->name) < ARRAY_SIZE(landmark_names))
        kallsyms->landmarks[find_landmark(line->name)] = line->address;
    struct entry entry = {.address = line->address, .rank = rank_line(parser, line)};
    if (is_function(&entry)) {
        TRY(add_module(kallsyms, line->module, &entry.module));
        entry.name = add_string(kallsyms, line->name);
    }
    TRY_ALLOC(!kallsyms->strings.failed && VECTOR_PUSH(&kallsyms->entries, entry));
    return NULL;
}

static struct error *read_lines(struct parser *parser, FILE *stream)
{
    char text[LINE_LIMIT_BYTES];
    for (size_t number = 1; fgets_unlocked(text, sizeof(text), stream); number++) {
        struct line line;
        if (number > LINE_LIMIT)
            return error_new("more than %d symbols", LINE_LIMIT);
        if (split_line(text, &line))
            TRY(add_line(parser, &line));
    }
    if (ferror(stream))
        return error_system(errno, "cannot be read");
    if (parser->kallsyms->entries.count && !parser->has_addresses)
        return error_new("the kernel hides its addresses from this user (kernel.kptr_restrict)");
    return NULL;
}

/* Names are stored in the order of the file, so they keep that order among aliases. */
static int compare_entries(const void *a_pointer, const void *b_pointer)
{
    const struct entry *a = a_pointer, *b = b_pointer;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->name, b->name);
}

/* The kernel's own symbols are in order already, and usually lie below all the others. */
static void sort_entries(struct entry *entries, size_t count)
{
    size_t first = 1;
    while (first < count && entries[first - 1].address <= entries[first].address)
        first++;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = first; i < count; i++)
        lowest = MIN(lowest, entries[i].address);
    while (first > 0 && entries[first - 1].address >= lowest)
        first--;
    qsort(entries + first, count - first, sizeof(*entries), compare_entries);
}

/* Keeps one entry an address, and makes padding part of its function. Returns how many are left. */
static size_t merge_entries(struct entry *entries, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count;) {
        struct entry best = entries[i++];
        for (; i < count && entries[i].address == best.address; i++)
            if (entries[i].rank < best.rank)
                best = entries[i];

        const struct entry *last = kept ? &entries[kept - 1] : NULL;
        if (last && last->rank == RANK_PADDING && best.address - last->address <= PADDING_LIMIT_BYTES) {
            best.padding_bytes = (uint8_t)(best.address - last->address);
            best.address = last->address;
            kept--;
        }
        entries[kept++] = best;
    }
    return kept;
}

DEFINE_CLEANUP(FILE, fclose)

struct error *kallsyms_create(const char *path, struct kallsyms **ret)
{
    /* stdio would read a file in /proc 1 KiB at a time. */
    char stream_buffer[16 * KIB];
    CLEANUP(fclose_pointer) FILE *stream = fopen(path, "re");
    if (!stream)
        return error_system(errno, "%s", path);
    setvbuf(stream, stream_buffer, _IOFBF, sizeof(stream_buffer));

    CLEANUP(kallsyms_destroy_pointer) struct kallsyms *kallsyms = calloc(1, sizeof(*kallsyms));
    TRY_ALLOC(kallsyms);
    struct parser parser = {.kallsyms = kallsyms};
    TRY(error_wrap(read_lines(&parser, stream), "%s", path));
    if (!kallsyms->entries.items)
        return error_new("%s: no symbols in it", path);
    sort_entries(kallsyms->entries.items, kallsyms->entries.count);
    kallsyms->entries.count = merge_entries(kallsyms->entries.items, kallsyms->entries.count);
    *ret = TAKE(kallsyms);
    return NULL;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    vector_deinit(&kallsyms->entries);
    vector_deinit(&kallsyms->modules);
    buffer_deinit(&kallsyms->strings);
    free(kallsyms);
}

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *ret)
{
    size_t begun = VECTOR_COUNT_UP_TO(&kallsyms->entries, address, address);
    if (begun == 0)
        return false;
    const struct entry *entry = &kallsyms->entries.items[begun - 1];
    if (!is_function(entry) || address - entry->address >= FUNCTION_LIMIT_BYTES)
        return false;
    *ret = (struct kernel_symbol){
        .name = kallsyms->strings.bytes + entry->name,
        .module = kallsyms->strings.bytes + kallsyms->modules.items[entry->module],
        .start_address = entry->address + entry->padding_bytes,
    };
    return true;
}

uint64_t kallsyms_landmark(const struct kallsyms *kallsyms, const char *name)
{
    size_t row = find_landmark(name);
    return row < ARRAY_SIZE(landmark_names) ? kallsyms->landmarks[row] : 0;
}
