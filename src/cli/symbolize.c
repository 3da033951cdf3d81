#include <ctype.h>
#include <errno.h>

#include "base/escape.h"
#include "base/file.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "object/debug_lookup.h"
#include "object/demangle.h"
#include "object/dwarf.h"
#include "object/symbols.h"

#define CHUNK_BYTES (64 * KIB)
#define INPUT_BYTES (256 * KIB)
#define MAX_PREPARED_BYTES (8 * MIB)
#define MAX_LINE_BYTES 256 /* the rest of a line is ignored */

struct symbolize_settings {
    const char *path;
    bool addresses, functions, inlines, demangle, pretty, base_names;
    struct string_list debug_directories;
    const char *sysroot;
    struct download_settings downloads;
};

struct question {
    uint64_t elf_vaddr;
    size_t answer_start, answer_bytes; /* in `prepared`; 0 bytes if the answer is not there */
};

struct symbolizer {
    const struct symbolize_settings *settings;
    struct symbols *symbols;
    struct dwarf *dwarf;
    VECTOR(struct question) questions;
    struct buffer answers, prepared, scratch, demangled;
    bool has_warned;
};

static void symbolizer_deinit(struct symbolizer *symbolizer)
{
    symbols_destroy_pointer(&symbolizer->symbols);
    dwarf_destroy_pointer(&symbolizer->dwarf);
    vector_deinit(&symbolizer->questions);
    buffer_deinit(&symbolizer->answers);
    buffer_deinit(&symbolizer->prepared);
    buffer_deinit(&symbolizer->scratch);
    buffer_deinit(&symbolizer->demangled);
}

static void put(struct buffer *answers, const char *string)
{
    buffer_append(answers, string, strlen(string));
}

/* printf would take a third of the time for an address. */
static void put_number(struct buffer *answers, uint64_t number, unsigned base, size_t least_digits)
{
    char digits[20];
    size_t count = 0;
    for (; number || count < least_digits; number /= base)
        digits[sizeof(digits) - ++count] = "0123456789abcdef"[number % base];
    buffer_append(answers, digits + sizeof(digits) - count, count);
}

static void put_name(struct symbolizer *symbolizer, struct buffer *answers, struct text name)
{
    if (name.length && symbolizer->settings->demangle) {
        buffer_clear(&symbolizer->scratch);
        buffer_clear(&symbolizer->demangled);
        buffer_append(&symbolizer->scratch, name.bytes, name.length);
        demangle_full(buffer_string(&symbolizer->scratch), &symbolizer->demangled);
        name = buffer_text(&symbolizer->demangled);
    }
    escape_terminal(answers, name.length ? name : text_of("??"));
    put(answers, symbolizer->settings->pretty ? " at " : "\n");
}

static void put_place(struct symbolizer *symbolizer, struct buffer *answers, const struct source_frame *frame)
{
    buffer_clear(&symbolizer->scratch);
    source_frame_append_path(frame, &symbolizer->scratch);
    const char *path = symbolizer->scratch.length ? buffer_string(&symbolizer->scratch) : "??";
    escape_terminal(answers, text_of(symbolizer->settings->base_names ? path_base_name(path) : path));
    put(answers, frame->line ? ":" : ":?");
    put_number(answers, frame->line, 10, 0);
    if (frame->line && frame->discriminator) {
        put(answers, " (discriminator ");
        put_number(answers, frame->discriminator, 10, 1);
        put(answers, ")");
    }
    put(answers, "\n");
}

static void put_answer(struct symbolizer *symbolizer, struct buffer *answers, uint64_t elf_vaddr)
{
    const struct symbolize_settings *settings = symbolizer->settings;
    if (settings->addresses) {
        put(answers, "0x");
        put_number(answers, elf_vaddr, 16, 16);
        put(answers, settings->pretty ? ": " : "\n");
    }
    const struct source_frame *frames;
    size_t count = dwarf_find(symbolizer->dwarf, elf_vaddr, &frames);
    struct symbol symbol;
    bool has_symbol = (settings->functions || !count) && symbols_find(symbolizer->symbols, elf_vaddr, &symbol);
    if (!count && !has_symbol) {
        if (settings->functions)
            put(answers, settings->pretty ? "?? " : "??\n");
        put(answers, "??:0\n");
        return;
    }
    static const struct source_frame unknown;
    if (!count) {
        frames = &unknown;
        count = 1;
    }
    for (size_t i = 0; i < (settings->inlines ? count : 1); i++) {
        if (i && settings->pretty)
            put(answers, " (inlined by) ");
        /* The symbol says more than DWARF: GCC gives a static C++ function no linkage name. */
        if (settings->functions)
            put_name(symbolizer, answers, i + 1 == count && has_symbol ? symbol.name : frames[i].name);
        put_place(symbolizer, answers, &frames[i]);
    }
}

static struct error *flush(struct symbolizer *symbolizer)
{
    TRY_ALLOC(!symbolizer->answers.failed && !symbolizer->scratch.failed && !symbolizer->demangled.failed);
    const char *problem = dwarf_problem(symbolizer->dwarf);
    if (problem && !symbolizer->has_warned)
        command_note("%s: lines or inlined calls are missing: %s", symbolizer->settings->path, problem);
    symbolizer->has_warned = problem != NULL;
    int code = file_write_all(STDOUT_FILENO, symbolizer->answers.bytes, symbolizer->answers.length);
    buffer_clear(&symbolizer->answers);
    return code ? error_system(code, "cannot write standard output") : NULL;
}

/*
 * Answers a batch region by region, since look-ups in random order spend most of their time in cache misses. Each
 * region of the code has a list of its questions.
 */
static struct error *prepare(struct symbolizer *symbolizer)
{
    enum {
        REGION_BYTES = 256
    };
    struct question *questions = symbolizer->questions.items;
    size_t count = symbolizer->questions.count;
    AUTO_FREE size_t *first = calloc(count, sizeof(*first)); /* both hold an index plus one */
    AUTO_FREE size_t *next = calloc(count, sizeof(*next));
    TRY_ALLOC(first && next);
    for (size_t i = 0; i < count; i++) {
        size_t region = questions[i].elf_vaddr / REGION_BYTES % count;
        next[i] = first[region];
        first[region] = i + 1;
    }
    struct buffer *prepared = &symbolizer->prepared;
    buffer_clear(prepared);
    for (size_t region = 0; region < count; region++) {
        for (size_t link = first[region]; link && prepared->length < MAX_PREPARED_BYTES; link = next[link - 1]) {
            struct question *question = &questions[link - 1];
            question->answer_start = prepared->length;
            put_answer(symbolizer, prepared, question->elf_vaddr);
            question->answer_bytes = prepared->length - question->answer_start;
        }
    }
    return prepared->failed ? error_no_memory() : NULL;
}

/* Writes the answers to all that has been asked, in order. */
static struct error *answer_all(struct symbolizer *symbolizer)
{
    if (symbolizer->questions.count)
        TRY(prepare(symbolizer));
    struct buffer *answers = &symbolizer->answers;
    VECTOR_EACH(question, &symbolizer->questions) {
        if (question->answer_bytes)
            buffer_append(answers, symbolizer->prepared.bytes + question->answer_start, question->answer_bytes);
        else
            put_answer(symbolizer, answers, question->elf_vaddr);
        if (answers->length >= CHUNK_BYTES)
            TRY(flush(symbolizer));
    }
    symbolizer->questions.count = 0;
    return flush(symbolizer);
}

/* A line that is no address counts as 0, as in addr2line: perf sends "," to find the end of each answer. */
static struct error *ask(struct symbolizer *symbolizer, const char *line)
{
    char *end;
    uint64_t elf_vaddr = strtoull(line, &end, 16);
    TRY_ALLOC(
        VECTOR_PUSH(&symbolizer->questions, (struct question){!*end || isspace((unsigned char)*end) ? elf_vaddr : 0}));
    return NULL;
}

/* Every answer is written before the next wait for input, and yet a batch takes few writes. */
static struct error *answer_input(struct symbolizer *symbolizer)
{
    char chunk[INPUT_BYTES];
    char line[MAX_LINE_BYTES + 1];
    size_t length = 0;
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk, sizeof(chunk))));) {
        if (size < 0)
            return error_system(errno, "cannot read standard input");
        for (ssize_t i = 0; i < size; i++) {
            if (chunk[i] == '\n') {
                line[length] = '\0';
                length = 0;
                TRY(ask(symbolizer, line));
            } else if (length < MAX_LINE_BYTES) {
                line[length++] = chunk[i];
            }
        }
        TRY(answer_all(symbolizer));
    }
    line[length] = '\0';
    return length ? ask(symbolizer, line) : NULL;
}

static struct elf_file *find_debug_file(const struct debug_search *search, struct elf_file *file)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *found = debug_lookup_find(search, file);
    if (dwarf_stated_bytes(file) || dwarf_stated_bytes(found))
        return TAKE(found);
    struct elf_file *downloaded = download_elf(search->downloader, DOWNLOAD_DEBUG_FILE, elf_file_build_id(file),
                                               path_base_name(elf_file_path(file)));
    return downloaded ? downloaded : TAKE(found);
}

static struct error *symbolize(struct symbolize_settings *settings, char **operands)
{
    struct debug_search search = {.directories = settings->debug_directories.strings.items,
                                  .directory_count = settings->debug_directories.strings.count,
                                  .sysroot = settings->sysroot};
    for (size_t i = 0; i < search.directory_count; i++)
        TRY(reading_check_directory("--debug-dir", search.directories[i]));
    if (search.sysroot)
        TRY(reading_check_directory("--sysroot", search.sysroot));
    if (!settings->path)
        return error_new("symbolize needs a binary: name it with -e");

    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    TRY(elf_file_open(settings->path, &file));
    CLEANUP(downloads_end) struct downloads downloads;
    downloads_begin(&downloads, &settings->downloads, &search);
    CLEANUP(elf_file_close_pointer) struct elf_file *debug_file = find_debug_file(&search, file);
    CLEANUP(symbolizer_deinit) struct symbolizer symbolizer = {settings};
    TRY(symbols_create(file, debug_file, &symbolizer.symbols));
    TRY(dwarf_create(file, debug_file, &search, &symbolizer.dwarf));
    downloads_end(&downloads);

    if (!*operands)
        TRY(answer_input(&symbolizer));
    for (; *operands; operands++)
        TRY(ask(&symbolizer, *operands));
    return answer_all(&symbolizer);
}

static int run_symbolize(void *settings, size_t operand_count, char **operands)
{
    (void)operand_count;
    return output_status(symbolize(settings, operands));
}

#define FIELD(name) offsetof(struct symbolize_settings, name)

static const struct command_option options[] = {
    {"exe", 'e', OPTION_STRING, FIELD(path), "ELF", "the program, library or debug file"},
    {"addresses", 'a', OPTION_FLAG, FIELD(addresses), NULL, "print each address before its answer"},
    {"functions", 'f', OPTION_FLAG, FIELD(functions), NULL, "print the names of functions"},
    {"inlines", 'i', OPTION_FLAG, FIELD(inlines), NULL, "print the whole chain of inlined calls"},
    {"demangle", 'C', OPTION_FLAG, FIELD(demangle), NULL, "demangle C++ and Rust names"},
    {"pretty-print", 'p', OPTION_FLAG, FIELD(pretty), NULL, "print one line for each frame"},
    {"basenames", 's', OPTION_FLAG, FIELD(base_names), NULL, "leave out the directories of source files"},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(debug_directories), "DIR", "look for debug files in DIR/.build-id too"},
    {"sysroot", 0, OPTION_STRING, FIELD(sysroot), "DIR", "look for debug files in DIR/usr/lib/debug too"},
    DOWNLOAD_OPTIONS(FIELD(downloads)),
    {0},
};

const struct command symbolize_command = {
    .name = "symbolize",
    .summary = "Turn addresses into functions, lines and inlined calls, as addr2line does.",
    .usage = "-e ELF [OPTIONS] [ADDRESS...]",
    .examples = "dwell symbolize -e ./program -fiCp 0x1189\n"
                "dwell symbolize -e ./program -afi < addresses.txt\n",
    .groups = (const struct option_group[]){{"Options", options}, {0}},
    .settings_bytes = sizeof(struct symbolize_settings),
    .run = run_symbolize,
};
