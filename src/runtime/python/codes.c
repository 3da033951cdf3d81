#include "runtime/python/codes.h"

#include "abi/python_code.h"
#include "base/utf8.h"
#include "process/memory.h"
#include "runtime/python/lines.h"

#define RECENT_LIMIT_BYTES MIB

#define ELLIPSIS "..."
#define UTF8_LIMIT_BYTES (2 * (size_t)PYTHON_TEXT_LIMIT_BYTES + sizeof(ELLIPSIS) + UTF8_MAX_BYTES)

enum {
    FIRST_SURROGATE = 0xd800,
    FIRST_ESCAPED_BYTE = 0xdc80, /* Python keeps the bytes of a path that are not UTF-8 as these */
    LAST_ESCAPED_BYTE = 0xdcff,
    LAST_SURROGATE = 0xdfff,
    LAST_CODE_POINT = 0x10ffff,
};

struct python_code {
    size_t size_bytes;
    struct python_lines lines;
    int32_t last_instruction; /* an outer frame is mostly where it was */
    struct named_call last_call;
    char texts[];
};

struct python_memory {
    uint32_t tid;
};

ABI_INLINE bool python_read(struct python_memory *memory, void *into, uint64_t size, uint64_t address)
{
    return !size || memory_read(memory->tid, address, into, size);
}

static void free_all(struct map *codes)
{
    MAP_EACH(entry, codes)
        free(entry->value);
    map_deinit(codes);
}

void python_codes_deinit(struct python_codes *codes)
{
    free_all(&codes->recent);
    free_all(&codes->older);
}

void python_codes_trim(struct python_codes *codes)
{
    if (codes->recent_bytes < RECENT_LIMIT_BYTES)
        return;
    free_all(&codes->older);
    codes->older = codes->recent;
    codes->recent = (struct map){0};
    codes->recent_bytes = 0;
}

struct error *python_codes_find(struct python_codes *codes, uint64_t identity, struct python_code **ret)
{
    if ((*ret = map_get(&codes->recent, identity)) || !(*ret = map_get(&codes->older, identity)))
        return NULL;
    TRY_ALLOC(map_put(&codes->recent, identity, *ret));
    map_remove(&codes->older, identity);
    codes->recent_bytes += (*ret)->size_bytes;
    return NULL;
}

/* Takes a text and its padding. */
static struct cursor take_text(struct cursor *description, struct python_text text, size_t limit_bytes)
{
    bool has_width = text.width_bytes == 1 || text.width_bytes == 2 || text.width_bytes == 4;
    if (!has_width || text.size_bytes > limit_bytes)
        cursor_fail(description);
    struct cursor padded = cursor_split(description, PYTHON_WORDS(text.size_bytes) * sizeof(uint64_t));
    return cursor_split(&padded, text.size_bytes);
}

static size_t write_character(uint32_t character, char *into)
{
    if (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE) {
        *into = (char)(character & 0xff);
        return 1;
    }
    bool is_surrogate = character >= FIRST_SURROGATE && character <= LAST_SURROGATE;
    return utf8_encode(character && character <= LAST_CODE_POINT && !is_surrogate ? character : UNICODE_REPLACEMENT,
                       into);
}

static struct text to_utf8(struct cursor characters, struct python_text text, char into[static UTF8_LIMIT_BYTES])
{
    size_t length = 0;
    while (cursor_left(&characters) >= text.width_bytes && length < 2 * (size_t)PYTHON_TEXT_LIMIT_BYTES) {
        uint32_t character = 0;
        cursor_copy(&characters, &character, text.width_bytes);
        length += write_character(character, into + length);
    }
    if (text.is_cut || cursor_left(&characters))
        length = (size_t)(stpcpy(into + length, ELLIPSIS) - into);
    return (struct text){into, length};
}

static struct text keep(char **into, const void *bytes, size_t size)
{
    struct text kept = {*into, size};
    *into = mempcpy(*into, bytes, size);
    return kept;
}

struct error *python_codes_learn(struct python_codes *codes, uint64_t identity, struct cursor *description,
                                 struct python_code **ret)
{
    struct python_description head;
    cursor_copy(description, &head, sizeof(head));
    struct cursor raw_name = take_text(description, head.name, PYTHON_TEXT_LIMIT_BYTES);
    struct cursor raw_file = take_text(description, head.file, PYTHON_TEXT_LIMIT_BYTES);
    struct cursor table = take_text(description, head.line_table, PYTHON_LINE_TABLE_LIMIT_BYTES);
    TRY(python_codes_find(codes, identity, ret));
    if (*ret || description->failed)
        return NULL;

    char name_bytes[UTF8_LIMIT_BYTES], file_bytes[UTF8_LIMIT_BYTES];
    struct text name = to_utf8(raw_name, head.name, name_bytes), file = to_utf8(raw_file, head.file, file_bytes);
    if (!name.length)
        name = text_of("<unnamed>");
    size_t table_bytes = cursor_left(&table), size = sizeof(**ret) + name.length + file.length + table_bytes;
    AUTO_FREE struct python_code *code = malloc(size);
    TRY_ALLOC(code && map_put(&codes->recent, identity, code));
    char *texts = code->texts;
    name = keep(&texts, name.bytes, name.length);
    file = keep(&texts, file.bytes, file.length);
    table = cursor_of(keep(&texts, cursor_bytes(&table, table_bytes), table_bytes).bytes, table_bytes);

    code->size_bytes = size;
    code->lines = (struct python_lines){codes->minor, head.first_line, table, head.line_table.is_cut};
    code->last_instruction = -1;
    code->last_call = (struct named_call){name, file, python_line_at(code->lines, -1)};
    codes->recent_bytes += size;
    *ret = TAKE(code);
    return NULL;
}

static bool is_still_there(struct python_code_reader *reader, struct python_memory *memory,
                           const struct python_frame *frame)
{
    python_forget_code(reader);
    return python_identify(reader, memory, frame->code) && reader->identity == frame->identity;
}

struct error *python_codes_fetch(struct python_codes *codes, uint32_t tid, const struct python_frame *frame,
                                 struct python_code **ret)
{
    *ret = NULL;
    struct python_memory memory = {tid};
    struct python_code_reader reader = {.process = codes->process};
    uint64_t words[PYTHON_DESCRIPTION_LIMIT_WORDS];
    size_t count = is_still_there(&reader, &memory, frame) ? python_describe(&reader, &memory, words) : 0;
    if (!count || !is_still_there(&reader, &memory, frame)) /* the process is running */
        return NULL;
    struct cursor description = cursor_of(words, count * sizeof(*words));
    return python_codes_learn(codes, frame->identity, &description, ret);
}

struct named_call python_code_call(struct python_code *code, int32_t instruction)
{
    if (instruction != code->last_instruction) {
        code->last_instruction = instruction;
        code->last_call.line = python_line_at(code->lines, instruction);
    }
    return code->last_call;
}
