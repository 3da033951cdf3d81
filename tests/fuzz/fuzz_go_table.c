/* The input is an ELF file, whose Go table is read for names, lines, inlined calls and unwind rules. */
#include "fuzz.h"
#include "object/go_lines.h"
#include "object/go_release.h"
#include "unwind/module.h"

enum {
    PROBED_BYTES = 256
};

static void read_names(const struct go_table *table, uint64_t elf_vaddr)
{
    struct go_function function;
    bool is_found = go_table_find(table, elf_vaddr, &function);
    REQUIRE(function.end > elf_vaddr && (!is_found || function.start <= elf_vaddr));
    struct source_frame frames[GO_MAX_FRAMES];
    size_t count = go_lines_find(table, elf_vaddr, frames);
    REQUIRE(is_found || !count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(frames[i].name.length);
        touch(frames[i].name);
        touch(frames[i].path[2]);
    }
}

/* However the code is cut up, each address has one rule. */
static void compile_rules(struct elf_file *file, uint64_t start)
{
    CLEANUP(unwind_module_destroy_pointer) struct unwind_module *module = NULL;
    REQUIRE(succeeds(unwind_module_create(file, NULL, &module)));
    struct rule_row rows[PROBED_BYTES], alone;
    size_t count = unwind_module_compile(module, start, PROBED_BYTES, rows);
    REQUIRE(count > 0 && count <= PROBED_BYTES && rows[0].elf_vaddr == start);
    for (size_t i = 1; i < count; i++) {
        REQUIRE(rows[i - 1].elf_vaddr < rows[i].elf_vaddr);
        unwind_module_compile(module, rows[i].elf_vaddr - 1, 1, &alone);
        REQUIRE(!rule_is_go(&alone.rule) || !memcmp(&alone.rule, &rows[i - 1].rule, sizeof(alone.rule)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    struct go_release release;
    if (!succeeds(elf_file_from_memory(bytes, size, "input", &file)) || !go_release_of(file, &release))
        return 0;
    touch(text_of(release.version));
    struct go_table table;
    go_table_init(&table, file);
    uint64_t start = elf_file_header(file)->e_entry & INT64_MAX & ~(uint64_t)(PROBED_BYTES - 1);
    for (uint64_t at = start; at < start + PROBED_BYTES; at++)
        read_names(&table, at);
    compile_rules(file, start);
    return 0;
}
