/* The input is an ELF file, whose .eh_frame or .debug_frame is read row by row and compiled into small rules. */
#include "fuzz.h"
#include "object/cfi.h"
#include "unwind/plan.h"

enum {
    PROBED_BYTES = 1024,
    MAX_ENTRIES = 64,
    MAX_ROWS = 256,
};

static void touch_rule(const struct cfi_row *row, struct cfi_rule rule)
{
    if (rule.kind != CFI_IS_EXPRESSION && rule.kind != CFI_AT_EXPRESSION)
        return;
    struct cursor operations = cfi_row_expression(row, rule);
    touch((struct text){(const char *)operations.at, cursor_left(&operations)});
}

static void read_rows(struct cfi *cfi, const struct cfi_fde *fde, uint64_t elf_vaddr)
{
    struct cfi_rows rows;
    if (!cfi_rows_seek(cfi, fde, elf_vaddr, &rows))
        return;
    REQUIRE(rows.start <= elf_vaddr && elf_vaddr < rows.end);
    for (int count = 0; count < MAX_ROWS; count++) {
        touch_rule(&rows.row, rows.row.cfa);
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            touch_rule(&rows.row, rows.row.registers[i]);
        uint64_t end = rows.end;
        if (end >= fde->end || !cfi_rows_next(&rows))
            return;
        REQUIRE(rows.start == end && rows.end > end);
    }
}

static void read_entries(struct elf_file *file, uint64_t start)
{
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    REQUIRE(succeeds(cfi_create(file, NULL, &cfi)));
    struct cfi_fde fde;
    for (uint64_t at = start, count = 0; count < MAX_ENTRIES && at < UINT64_MAX; at = fde.end, count++) {
        enum cfi_status status = cfi_find(cfi, at, &fde);
        REQUIRE(fde.end > at);
        if (status == CFI_FOUND)
            read_rows(cfi, &fde, at);
    }
}

static void compile_rules(struct elf_file *file, uint64_t start)
{
    CLEANUP(unwind_module_destroy_pointer) struct unwind_module *module = NULL;
    REQUIRE(succeeds(unwind_module_create(file, NULL, &module)));
    /* arm64's code is read without a reader, and the rules that come of it are compiled too. */
    uint64_t entry = elf_file_header(file)->e_entry;
    for (uint64_t at = entry; unwind_module_isa(module) == ISA_AARCH64 && at - entry < MAX_ROWS; at += 20) {
        struct plan plan;
        unwind_module_plan(module, NULL, at, true, &plan);
        unwind_module_plan(module, NULL, at + 3, false, &plan);
    }
    struct rule_row rows[PROBED_BYTES];
    size_t count = unwind_module_compile(module, start, PROBED_BYTES, rows);
    REQUIRE(count > 0 && count <= PROBED_BYTES && rows[0].elf_vaddr == start);
    for (size_t i = 1; i < count; i++)
        REQUIRE(rows[i - 1].elf_vaddr < rows[i].elf_vaddr);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    if (!succeeds(elf_file_from_memory(bytes, size, "input", &file)))
        return 0;
    uint64_t start = elf_file_header(file)->e_entry & ~(uint64_t)(PROBED_BYTES - 1);
    read_entries(file, start);
    compile_rules(file, start);
    return 0;
}
