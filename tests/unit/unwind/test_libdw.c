/* Every row of real libraries, against libdw's reading of it. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "../unit.h"
#include "object/cfi.h"

/* libdw gives every rule as operations. Says what they mean in our terms. */
static struct cfi_rule rule_of(const Dwarf_Op *operations, size_t count, bool is_value)
{
    struct cfi_rule rule = {.base = CFI_BASE_CFA};
    if (operations[count - 1].atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    struct cfi_rule general = {.kind = is_value ? CFI_IS_EXPRESSION : CFI_AT_EXPRESSION};
    size_t next = operations[0].atom == DW_OP_call_frame_cfa;
    const Dwarf_Op *first = &operations[next];
    if (next < count) {
        next++;
        if (first->atom == DW_OP_plus_uconst) {
            rule.offset = (int32_t)first->number;
        } else if (first->atom == DW_OP_regx || first->atom == DW_OP_bregx) {
            rule = (struct cfi_rule){.base = (uint8_t)first->number, .offset = (int32_t)first->number2};
            is_value |= first->atom == DW_OP_regx;
        } else if (first->atom >= DW_OP_breg0 && first->atom <= DW_OP_breg31) {
            rule = (struct cfi_rule){.base = first->atom - DW_OP_breg0, .offset = (int32_t)first->number};
        } else {
            return general;
        }
    }
    rule.kind = is_value ? CFI_IS : CFI_AT;
    if (is_value && next < count && operations[next].atom == DW_OP_deref) {
        rule.kind = CFI_AT;
        if (++next < count && operations[next].atom == DW_OP_plus_uconst)
            rule.addend = (int16_t)operations[next++].number;
    }
    return next == count ? rule : general;
}

static void assert_same_rule(struct cfi_rule ours, struct cfi_rule theirs)
{
    assert_int_equal(ours.kind, theirs.kind);
    if (ours.kind == CFI_IS || ours.kind == CFI_AT)
        assert_memory_equal(&ours, &theirs, sizeof(ours));
}

static void compare_row(Dwarf_CFI *oracle, const struct cfi_rows *rows, uint64_t elf_vaddr)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op memory[3], *operations;
    size_t count;
    bool is_signal_frame;
    assert_int_equal(dwarf_cfi_addrframe(oracle, elf_vaddr, &frame), 0);
    assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal_frame), rows->fde.return_column);
    assert_int_equal(is_signal_frame, rows->fde.is_signal_frame);
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    assert_same_rule(rows->row.cfa, rule_of(operations, count, true));

    for (int number = 0; number < REGISTER_COUNT; number++) {
        struct cfi_rule ours = rows->row.registers[number];
        /* Where the file says nothing, libdw fills in what the ABI does. */
        if (number == REGISTER_SP && ours.kind == CFI_UNCHANGED)
            continue;
        assert_int_equal(dwarf_frame_register(frame, number, memory, &operations, &count), 0);
        if (count)
            assert_same_rule(ours, rule_of(operations, count, false));
        else
            assert_true(ours.kind == CFI_UNCHANGED || (ours.kind == CFI_UNDEFINED && operations));
    }
}

static void compare_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        print_message("skipped: needs %s\n", path);
        skip();
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *oracle = dwarf_getcfi_elf(elf);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    assert_ok(elf_file_open(path, &file));
    assert_ok(cfi_create(file, NULL, &cfi));

    size_t count = 0;
    for (uint64_t at = 0; at != UINT64_MAX;) {
        struct cfi_fde fde;
        struct cfi_rows rows;
        enum cfi_status status = cfi_find(cfi, at, &fde);
        assert_int_not_equal(status, CFI_DAMAGED);
        Dwarf_Frame *none;
        if (status == CFI_ABSENT)
            assert_int_not_equal(dwarf_cfi_addrframe(oracle, at, &none), 0);
        for (; status == CFI_FOUND && at < fde.end; at = rows.end, count++) {
            assert_true(at == fde.start ? cfi_rows_seek(cfi, &fde, at, &rows) : cfi_rows_next(&rows));
            compare_row(oracle, &rows, count % 2 ? rows.start : rows.end - 1);
        }
        at = fde.end;
    }
    assert_true(count > 1000);
    dwarf_cfi_end(oracle);
    elf_end(elf);
    close(fd);
}

TEST(libc_and_the_loader)
{
    compare_file("/lib/x86_64-linux-gnu/libc.so.6");
    compare_file("/lib64/ld-linux-x86-64.so.2");
}

TEST(libstdcxx)
{
    compare_file("/usr/lib/x86_64-linux-gnu/libstdc++.so.6");
}

TEST(libcrypto)
{
    compare_file("/usr/lib/x86_64-linux-gnu/libcrypto.so.3");
}

RUN_TESTS(cmocka_unit_test(libc_and_the_loader), cmocka_unit_test(libstdcxx), cmocka_unit_test(libcrypto))
