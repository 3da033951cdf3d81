#include <ctype.h>
#include <errno.h>

#include "base/escape.h"
#include "base/file.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "object/demangle.h"
#include "object/dwarf.h"
#include "object/symbols.h"

#define CHUNK_BYTES (64 * KIB)
#define MAX_LINE_BYTES 256 /* the rest of a line is ignored */

struct symbolize_settings {
    const char *path;
    bool addresses, functions, inlines, demangle, pretty, base_names;
    struct string_list debug_directories;
    const char *sysroot;
};

struct symbolizer {
    const struct symbolize_settings *settings;
    struct symbols *symbols;
    struct dwarf *dwarf;
    struct buffer answers, scratch, demangled;
    bool has_warned;
};

static void symbolizer_deinit(struct symbolizer *symbolizer)
{
    symbols_destroy_pointer(&symbolizer->symbols);
    dwarf_destroy_pointer(&symbolizer->dwarf);
    buffer_deinit(&symbolizer->answers);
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

static void put_name(struct symbolizer *symbolizer, struct text name)
{
    if (name.length && symbolizer->settings->demangle) {
        buffer_clear(&symbolizer->scratch);
        buffer_clear(&symbolizer->demangled);
        buffer_append(&symbolizer->scratch, name.bytes, name.length);
        demangle_full(buffer_string(&symbolizer->scratch), &symbolizer->demangled);
        name = buffer_text(&symbolizer->demangled);
    }
    escape_terminal(&symbolizer->answers, name.length ? name : text_of("??"));
    put(&symbolizer->answers, symbolizer->settings->pretty ? " at " : "\n");
}

static void put_place(struct symbolizer *symbolizer, const struct source_frame *frame)
{
    struct buffer *answers = &symbolizer->answers;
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

static void put_answer(struct symbolizer *symbolizer, uint64_t elf_vaddr)
{
    const struct symbolize_settings *settings = symbolizer->settings;
    struct buffer *answers = &symbolizer->answers;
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
            put_name(symbolizer, i + 1 == count && has_symbol ? symbol.name : frames[i].name);
        put_place(symbolizer, &frames[i]);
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

/* A line that is no address counts as 0, as in addr2line: perf sends "," to find the end of each answer. */
static struct error *answer(struct symbolizer *symbolizer, const char *line)
{
    char *end;
    uint64_t elf_vaddr = strtoull(line, &end, 16);
    put_answer(symbolizer, !*end || isspace((unsigned char)*end) ? elf_vaddr : 0);
    return symbolizer->answers.length >= CHUNK_BYTES ? flush(symbolizer) : NULL;
}

/* Every answer is written before the next wait for input, and yet a batch takes few writes. */
static struct error *answer_input(struct symbolizer *symbolizer)
{
    char chunk[CHUNK_BYTES];
    char line[MAX_LINE_BYTES + 1];
    size_t length = 0;
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk, sizeof(chunk))));) {
        if (size < 0)
            return error_system(errno, "cannot read standard input");
        for (ssize_t i = 0; i < size; i++) {
            if (chunk[i] == '\n') {
                line[length] = '\0';
                length = 0;
                TRY(answer(symbolizer, line));
            } else if (length < MAX_LINE_BYTES) {
                line[length++] = chunk[i];
            }
        }
        TRY(flush(symbolizer));
    }
    line[length] = '\0';
    return length ? answer(symbolizer, line) : NULL;
}

static struct error *symbolize(const struct symbolize_settings *settings, char **operands)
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
    CLEANUP(elf_file_close_pointer) struct elf_file *debug_file = debug_file_find(&search, elf_file_build_id(file));
    CLEANUP(symbolizer_deinit) struct symbolizer symbolizer = {settings};
    TRY(symbols_create(file, debug_file, &symbolizer.symbols));
    TRY(dwarf_create(file, debug_file, &search, &symbolizer.dwarf));

    if (!*operands)
        TRY(answer_input(&symbolizer));
    for (; *operands; operands++)
        TRY(answer(&symbolizer, *operands));
    return flush(&symbolizer);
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
