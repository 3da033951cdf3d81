#include <ctype.h>
#include <errno.h>
#include <poll.h>

#include "cli/output.h"
#include "cli/reading.h"
#include "cli/symbolizer.h"
#include "object/debug_lookup.h"

#define INPUT_BYTES (64 * KIB)
#define BATCH_QUESTIONS (1 << 17)
#define MAX_LINE_BYTES 256 /* the rest of a line is ignored */

struct symbolize_settings {
    const char *path;
    struct answer_layout layout;
    struct string_list debug_directories;
    const char *sysroot;
    struct download_settings downloads;
};

/* A line that is no address counts as 0, as in addr2line: perf sends "," to find the end of each answer. */
static struct error *ask(struct symbolizer *symbolizer, const char *line)
{
    char *end;
    uint64_t elf_vaddr = strtoull(line, &end, 16);
    TRY_ALLOC(VECTOR_PUSH(&symbolizer->questions, !*end || isspace((unsigned char)*end) ? elf_vaddr : 0));
    return NULL;
}

static bool has_input_ready(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0;
}

/* Every answer is written before the next wait for input, and whatever comes without a wait is one batch. */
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
        if (symbolizer->questions.count >= BATCH_QUESTIONS || !has_input_ready())
            TRY(symbolizer_answer(symbolizer));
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
    CLEANUP(symbolizer_deinit) struct symbolizer symbolizer = {settings->layout, settings->path};
    TRY(symbols_create(file, debug_file, &symbolizer.symbols));
    TRY(dwarf_create(file, debug_file, &search, &symbolizer.dwarf));
    go_table_init(&symbolizer.go, file);
    symbolizer.has_only_go_table = go_built(file) && !dwarf_stated_bytes(file) && !dwarf_stated_bytes(debug_file);
    downloads_end(&downloads);

    if (!*operands)
        TRY(answer_input(&symbolizer));
    for (; *operands; operands++)
        TRY(ask(&symbolizer, *operands));
    return symbolizer_answer(&symbolizer);
}

static int run_symbolize(void *settings, size_t operand_count, char **operands)
{
    (void)operand_count;
    return output_status(symbolize(settings, operands));
}

#define FIELD(name) offsetof(struct symbolize_settings, name)

static const struct command_option options[] = {
    {"exe", 'e', OPTION_STRING, FIELD(path), "ELF", "the program, library or debug file"},
    {"addresses", 'a', OPTION_FLAG, FIELD(layout.addresses), NULL, "print each address before its answer"},
    {"functions", 'f', OPTION_FLAG, FIELD(layout.functions), NULL, "print the names of functions"},
    {"inlines", 'i', OPTION_FLAG, FIELD(layout.inlines), NULL, "print the whole chain of inlined calls"},
    {"demangle", 'C', OPTION_FLAG, FIELD(layout.demangle), NULL, "demangle C++ and Rust names"},
    {"pretty-print", 'p', OPTION_FLAG, FIELD(layout.pretty), NULL, "print one line for each frame"},
    {"basenames", 's', OPTION_FLAG, FIELD(layout.base_names), NULL, "leave out the directories of source files"},
    {"columns", 0, OPTION_FLAG, FIELD(layout.columns), NULL, "print FILE:LINE:COLUMN"},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(debug_directories), "DIR", "look for debug files in DIR/.build-id too"},
    {"sysroot", 0, OPTION_STRING, FIELD(sysroot), "DIR", "look for debug files in DIR/usr/lib/debug too"},
    DOWNLOAD_OPTIONS(FIELD(downloads)),
    {0},
};

const struct command symbolize_command = {
    .name = "symbolize",
    .summary = "Turn addresses into functions, lines and inlined calls, as addr2line does",
    .usage = "-e ELF [OPTIONS] [ADDRESS...]",
    .examples = "dwell symbolize -e ./program -fiCp 0x1189\n"
                "dwell symbolize -e ./program -afi < addresses.txt\n",
    .groups = (const struct option_group[]){{"Options", options}, {0}},
    .settings_bytes = sizeof(struct symbolize_settings),
    .run = run_symbolize,
};
