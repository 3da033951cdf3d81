/*
 * Look-ups in random order spend most of their time in cache misses, so a batch is worked out in the order of its
 * addresses, and then written in the order in which it was asked. Neighbours differ only in their innermost frames, so
 * the text of a frame is a piece that links to its caller's, and is shared.
 */
#include "cli/symbolizer.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/radix.h"
#include "cli/command.h"
#include "object/demangle.h"

#define CHUNK_BYTES (64 * KIB)
#define MAX_PIECES_BYTES (48 * MIB) /* the rest of a batch is answered address by address */
#define MAX_NAMES_BYTES (32 * MIB)
#define NO_PIECE UINT32_MAX
#define PREFETCH_DISTANCE 8

/* In `pieces`, followed by its text. */
struct piece {
    uint32_t caller, text_bytes;
};

struct known_frame {
    struct source_frame frame;
    uint32_t piece;
    uint32_t prefix_bytes; /* of its text, before the line */
};

struct question {
    uint64_t elf_vaddr;
    size_t number;
};

void symbolizer_deinit(struct symbolizer *symbolizer)
{
    symbols_destroy_pointer(&symbolizer->symbols);
    dwarf_destroy_pointer(&symbolizer->dwarf);
    MAP_EACH(entry, &symbolizer->names)
        free(entry->value);
    map_deinit(&symbolizer->names);
    vector_deinit(&symbolizer->questions);
    vector_deinit(&symbolizer->chain);
    buffer_deinit(&symbolizer->pieces);
    buffer_deinit(&symbolizer->output);
    buffer_deinit(&symbolizer->scratch);
    buffer_deinit(&symbolizer->demangled);
}

static void put(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

/* printf would take a third of the time for an address. */
static inline void put_number(struct buffer *buffer, uint64_t number, unsigned base, size_t least_digits)
{
    char digits[20];
    size_t count = 0;
    for (; number || count < least_digits; number /= base)
        digits[sizeof(digits) - ++count] = "0123456789abcdef"[number % base];
    buffer_append(buffer, digits + sizeof(digits) - count, count);
}

/* Demangling costs several times what the look-up does, and the same few functions are inlined everywhere. */
static struct text demangled(struct symbolizer *symbolizer, struct text name)
{
    const char *known = map_get(&symbolizer->names, (uintptr_t)name.bytes);
    if (known)
        return text_of(known);
    buffer_clear(&symbolizer->scratch);
    buffer_clear(&symbolizer->demangled);
    buffer_append(&symbolizer->scratch, name.bytes, name.length);
    demangle_full(buffer_string(&symbolizer->scratch), &symbolizer->demangled);
    if (symbolizer->names_bytes < MAX_NAMES_BYTES) {
        symbolizer->names_bytes += symbolizer->demangled.length + sizeof(struct map_entry);
        char *copy = strdup(buffer_string(&symbolizer->demangled));
        if (copy && !map_put(&symbolizer->names, (uintptr_t)name.bytes, copy))
            free(copy);
    }
    return buffer_text(&symbolizer->demangled);
}

static void put_name(struct symbolizer *symbolizer, struct text name)
{
    if (name.length && symbolizer->layout.demangle)
        name = demangled(symbolizer, name);
    escape_terminal(&symbolizer->pieces, name.length ? name : text_of("??"));
    put(&symbolizer->pieces, symbolizer->layout.pretty ? " at " : "\n");
}

static void put_prefix(struct symbolizer *symbolizer, const struct source_frame *frame)
{
    if (symbolizer->layout.functions)
        put_name(symbolizer, frame->name);
    buffer_clear(&symbolizer->scratch);
    source_frame_append_path(frame, &symbolizer->scratch);
    const char *path = symbolizer->scratch.length ? buffer_string(&symbolizer->scratch) : "??";
    escape_terminal(&symbolizer->pieces, text_of(symbolizer->layout.base_names ? path_base_name(path) : path));
    put(&symbolizer->pieces, ":");
}

static void repeat_prefix(struct buffer *pieces, const struct known_frame *known)
{
    char *room = buffer_extend(pieces, known->prefix_bytes);
    if (room)
        memcpy(room, pieces->bytes + known->piece + sizeof(struct piece), known->prefix_bytes);
}

static void put_line(struct symbolizer *symbolizer, const struct source_frame *frame)
{
    struct buffer *pieces = &symbolizer->pieces;
    if (!frame->line) {
        put(pieces, "?\n");
        return;
    }
    put_number(pieces, frame->line, 10, 1);
    if (symbolizer->layout.columns) {
        put(pieces, ":");
        put_number(pieces, frame->column, 10, 1);
    }
    if (frame->discriminator) {
        put(pieces, " (discriminator ");
        put_number(pieces, frame->discriminator, 10, 1);
        put(pieces, ")");
    }
    put(pieces, "\n");
}

static uint32_t begin_piece(struct buffer *pieces)
{
    size_t start = pieces->length;
    pieces->failed |= start >= NO_PIECE;
    buffer_extend(pieces, sizeof(struct piece));
    return (uint32_t)start;
}

static void end_piece(struct buffer *pieces, uint32_t start, uint32_t caller)
{
    struct piece piece = {caller, (uint32_t)(pieces->length - start - sizeof(piece))};
    if (!pieces->failed)
        memcpy(pieces->bytes + start, &piece, sizeof(piece));
}

static bool is_same_text(struct text a, struct text b)
{
    return a.bytes == b.bytes && a.length == b.length;
}

static bool has_same_prefix(const struct source_frame *a, const struct source_frame *b)
{
    bool same = is_same_text(a->name, b->name);
    for (size_t i = 0; i < ARRAY_SIZE(a->path); i++)
        same &= is_same_text(a->path[i], b->path[i]);
    return same;
}

/* Makes `frame` the one at `depth` in the chain, which has room for it, and returns its piece. */
static uint32_t add_frame(struct symbolizer *symbolizer, size_t depth, const struct source_frame *frame)
{
    struct known_frame *known = &symbolizer->chain.items[depth];
    bool has_prefix = depth < symbolizer->chain.count && has_same_prefix(&known->frame, frame);
    if (has_prefix && known->frame.line == frame->line && known->frame.discriminator == frame->discriminator &&
        (known->frame.column == frame->column || !symbolizer->layout.columns))
        return known->piece;

    struct buffer *pieces = &symbolizer->pieces;
    uint32_t piece = begin_piece(pieces);
    if (has_prefix)
        repeat_prefix(pieces, known);
    else
        put_prefix(symbolizer, frame);
    *known = (struct known_frame){*frame, piece, (uint32_t)(pieces->length - piece - sizeof(struct piece))};
    put_line(symbolizer, frame);
    end_piece(pieces, piece, depth ? known[-1].piece : NO_PIECE);
    symbolizer->chain.count = depth + 1;
    return piece;
}

static struct text symbol_name_at(struct symbolizer *symbolizer, uint64_t elf_vaddr)
{
    struct symbol *symbol = &symbolizer->symbol;
    if (elf_vaddr < symbolizer->symbol_elf_vaddr || elf_vaddr >= symbol->until_elf_vaddr) {
        symbolizer->symbol_elf_vaddr = elf_vaddr;
        if (!symbols_find(symbolizer->symbols, elf_vaddr, symbol))
            *symbol = (struct symbol){0};
    }
    return symbol->name;
}

static uint32_t add_unknown(struct symbolizer *symbolizer)
{
    uint32_t piece = begin_piece(&symbolizer->pieces);
    if (symbolizer->layout.functions)
        put(&symbolizer->pieces, symbolizer->layout.pretty ? "?? " : "??\n");
    put(&symbolizer->pieces, "??:0\n");
    end_piece(&symbolizer->pieces, piece, NO_PIECE);
    return piece;
}

/* Returns the piece of the innermost frame. A lack of memory shows in `pieces`. */
static uint32_t add_answer(struct symbolizer *symbolizer, uint64_t elf_vaddr)
{
    struct source_frame go_frames[GO_MAX_FRAMES];
    const struct source_frame *frames = go_frames;
    size_t count = go_lines_find(&symbolizer->go, elf_vaddr, go_frames);
    if (!count)
        count = dwarf_find(symbolizer->dwarf, elf_vaddr, &frames);
    struct text symbol_name = symbol_name_at(symbolizer, elf_vaddr);
    if (!count && !symbol_name.length)
        return add_unknown(symbolizer);
    if (count > 1 && !symbolizer->layout.inlines)
        return add_frame(symbolizer, 0, &frames[0]);

    /* The symbol says more than DWARF: GCC gives a static C++ function no linkage name. */
    struct source_frame outermost = count ? frames[count - 1] : (struct source_frame){0};
    if (symbol_name.length)
        outermost.name = symbol_name;
    uint32_t piece = add_frame(symbolizer, 0, &outermost);
    for (size_t depth = 1; depth < count; depth++)
        piece = add_frame(symbolizer, depth, &frames[count - 1 - depth]);
    return piece;
}

static void keep_pieces(struct symbolizer *symbolizer, size_t size)
{
    symbolizer->pieces.length = size;
    symbolizer->chain.count = 0;
}

/* Gives each question its piece, or NO_PIECE past the limit. */
static struct error *prepare(struct symbolizer *symbolizer, uint32_t *answers)
{
    size_t count = symbolizer->questions.count;
    AUTO_FREE struct question *sorted = calloc(count, sizeof(*sorted));
    TRY_ALLOC(sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct question){symbolizer->questions.items[i], i};
    keep_pieces(symbolizer, 0);
    TRY_ALLOC(radix_sort(sorted, count, sizeof(*sorted)) && VECTOR_RESERVE(&symbolizer->chain, DWARF_MAX_FRAMES));
    for (size_t i = 0; i < count; i++) {
        bool has_room = symbolizer->pieces.length < MAX_PIECES_BYTES;
        answers[sorted[i].number] = has_room ? add_answer(symbolizer, sorted[i].elf_vaddr) : NO_PIECE;
    }
    return NULL;
}

static void put_answer(struct symbolizer *symbolizer, uint64_t elf_vaddr, uint32_t start)
{
    struct buffer *output = &symbolizer->output;
    if (symbolizer->layout.addresses) {
        put(output, "0x");
        put_number(output, elf_vaddr, 16, 16);
        put(output, symbolizer->layout.pretty ? ": " : "\n");
    }
    for (struct piece piece; start != NO_PIECE; start = piece.caller) {
        memcpy(&piece, symbolizer->pieces.bytes + start, sizeof(piece));
        buffer_append(output, symbolizer->pieces.bytes + start + sizeof(piece), piece.text_bytes);
        if (piece.caller != NO_PIECE && symbolizer->layout.pretty)
            put(output, " (inlined by) ");
    }
}

static struct error *flush(struct symbolizer *symbolizer)
{
    TRY_ALLOC(!symbolizer->output.failed && !symbolizer->scratch.failed && !symbolizer->demangled.failed);
    const char *problem = symbolizer->has_only_go_table ? symbolizer->go.problem : dwarf_problem(symbolizer->dwarf);
    if (problem && !symbolizer->has_warned)
        command_note("%s: lines or inlined calls are missing: %s", symbolizer->path, problem);
    symbolizer->has_warned = problem != NULL;
    int code = file_write_all(STDOUT_FILENO, symbolizer->output.bytes, symbolizer->output.length);
    buffer_clear(&symbolizer->output);
    return code ? error_system(code, "cannot write standard output") : NULL;
}

struct error *symbolizer_answer(struct symbolizer *symbolizer)
{
    size_t count = symbolizer->questions.count;
    if (!count)
        return flush(symbolizer);
    AUTO_FREE uint32_t *answers = calloc(count, sizeof(*answers));
    TRY_ALLOC(answers);
    TRY(prepare(symbolizer, answers));
    size_t prepared_bytes = symbolizer->pieces.length;
    for (size_t i = 0; i < count; i++) {
        uint64_t elf_vaddr = symbolizer->questions.items[i];
        if (answers[i] == NO_PIECE) {
            keep_pieces(symbolizer, prepared_bytes);
            answers[i] = add_answer(symbolizer, elf_vaddr);
        }
        TRY_ALLOC(!symbolizer->pieces.failed);
        if (i + PREFETCH_DISTANCE < count && answers[i + PREFETCH_DISTANCE] != NO_PIECE)
            __builtin_prefetch(symbolizer->pieces.bytes + answers[i + PREFETCH_DISTANCE]);
        put_answer(symbolizer, elf_vaddr, answers[i]);
        if (symbolizer->output.length >= CHUNK_BYTES)
            TRY(flush(symbolizer));
    }
    symbolizer->questions.count = 0;
    return flush(symbolizer);
}
