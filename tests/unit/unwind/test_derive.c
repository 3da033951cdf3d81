/*
 * Rows derived from machine code, against the call frame information of real libraries, which the deriver never sees.
 * With arguments, STRIDE FILE…, it measures every STRIDEth function of those files instead.
 */
#include <inttypes.h>
#include <stdio.h>

#include "../unit.h"
#include "base/clock.h"
#include "unwind/machine_code.h"
#include "unwind/x86_64_decode.h"
#include "unwind/x86_64_patterns.h"

struct tally {
    size_t asked, answered, wrong, incomparable, by_frame_pointer;
};

struct survey {
    struct elf_file *file;
    struct cfi *cfi;
    struct code_reader *reader;
    struct tally instructions, return_addresses;
    bool lists_faults;
};

static bool is_same_rule(struct cfi_rule a, struct cfi_rule b)
{
    return !memcmp(&a, &b, sizeof(a));
}

static bool has_frame_pointer(const struct cfi_row *row)
{
    /* A realigned frame keeps a copy of its return address above the frame pointer. */
    return row->cfa.base == X86_RBP && (row->cfa.offset == 16 || row->cfa.kind == CFI_AT);
}

/* A register may be both in its slot and still, or again, in place. Only two different slots are a fault. */
static bool has_wrong_slot(const struct cfi_row *derived, const struct cfi_row *truth, unsigned number)
{
    struct cfi_rule ours = derived->registers[number], theirs = truth->registers[number];
    return ours.kind == CFI_AT && theirs.kind == CFI_AT && ours.base == theirs.base && ours.offset != theirs.offset;
}

static void judge(struct survey *survey, uint64_t elf_vaddr, bool is_exact, const struct cfi_row *truth)
{
    struct tally *tally = is_exact ? &survey->instructions : &survey->return_addresses;
    struct plan plan;
    code_reader_plan(survey->reader, elf_vaddr, is_exact, &plan);
    tally->asked++;
    if (plan.kind == PLAN_NONE)
        return;
    tally->answered++;

    bool is_wrong;
    if (plan.kind == PLAN_FRAME_POINTER) {
        tally->by_frame_pointer++;
        is_wrong = !has_frame_pointer(truth);
    } else if (plan.row.cfa.base != truth->cfa.base && (is_exact || !has_frame_pointer(&plan.row))) {
        /* Where another register holds a copy of the stack pointer, either can give the frame address. */
        tally->incomparable++;
        is_wrong = false;
    } else {
        is_wrong = !is_same_rule(plan.row.cfa, truth->cfa) || has_wrong_slot(&plan.row, truth, X86_RBP) ||
                   has_wrong_slot(&plan.row, truth, X86_RBX);
    }
    tally->wrong += is_wrong;
    if (is_wrong && survey->lists_faults)
        printf("%" PRIx64 " %s: plan %d, r%d%+d, not r%d%+d\n", elf_vaddr, is_exact ? "exact" : "call", plan.kind,
               plan.row.cfa.base, plan.row.cfa.offset, truth->cfa.base, truth->cfa.offset);
}

static void survey_function(struct survey *survey, const struct cfi_fde *fde)
{
    struct x86_instruction instruction;
    uint64_t end = code_described_end(survey->file, fde);
    for (uint64_t at = fde->start; at < end && x86_decode(x86_code_at(survey->file, at), at, &instruction);
         at += instruction.length) {
        struct cfi_rows rows;
        assert_true(cfi_rows_seek(survey->cfi, fde, at, &rows));
        x86_resolve_linkage_row(&rows.row, at);
        struct cfi_rule return_rule = rows.row.registers[X86_RIP];
        if (return_rule.kind != CFI_AT || return_rule.base != CFI_BASE_CFA || instruction.effect == X86_PADDING)
            continue;
        judge(survey, at, true, &rows.row);
        if (instruction.effect == X86_CALL)
            judge(survey, at + instruction.length - 1, false, &rows.row);
    }
}

static void print_tally(const char *what, struct tally tally)
{
    printf("  %-16s %8zu asked, %6.2f%% answered, %zu wrong (%.4f%%), %zu incomparable, %zu by frame pointer\n", what,
           tally.asked, 100.0 * (double)tally.answered / (double)tally.asked, tally.wrong,
           100.0 * (double)tally.wrong / (double)tally.answered, tally.incomparable, tally.by_frame_pointer);
}

static struct survey survey_file(const char *path, size_t stride, bool lists_faults)
{
    struct survey survey = {.lists_faults = lists_faults};
    assert_ok(elf_file_open(path, &survey.file));
    assert_ok(cfi_create(survey.file, NULL, &survey.cfi));
    assert_non_null(survey.reader = code_reader_create());
    code_reader_open(survey.reader, survey.file, 1);

    uint64_t start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    struct cfi_fde fde = {0};
    for (size_t count = 0; fde.end != UINT64_MAX;)
        if (cfi_find(survey.cfi, fde.end, &fde) == CFI_FOUND && ++count % stride == 0)
            survey_function(&survey, &fde);
    printf("%s: %" PRIu64 " ns a row\n", path,
           (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) /
               (survey.instructions.asked + survey.return_addresses.asked + 1));
    print_tally("instructions", survey.instructions);
    print_tally("return addresses", survey.return_addresses);

    code_reader_destroy(survey.reader);
    cfi_destroy(survey.cfi);
    elf_file_close(survey.file);
    return survey;
}

static void check_library(const char *path, size_t stride, double min_answered)
{
    if (access(path, R_OK)) {
        print_message("skipped: needs %s\n", path);
        skip();
    }
    struct survey survey = survey_file(path, stride, true);
    assert_true(survey.return_addresses.asked > 200);
    assert_true((double)survey.instructions.answered >= min_answered * (double)survey.instructions.asked);
    assert_true((double)survey.return_addresses.answered >= min_answered * (double)survey.return_addresses.asked);
    assert_true(survey.instructions.wrong <= survey.instructions.answered / 2000);
    assert_true(survey.return_addresses.wrong <= survey.return_addresses.answered / 2000);
}

TEST(rows_match_the_cfi_of_libc)
{
    check_library("/lib/x86_64-linux-gnu/libc.so.6", 16, 0.85);
}

TEST(rows_match_the_cfi_of_python)
{
    check_library("/usr/bin/python3", 64, 0.85);
}

#define CODE(bytes) bytes, sizeof(bytes) - 1

TEST(instructions_decode)
{
    static const struct {
        const char *bytes;
        size_t length;
        enum x86_effect effect;
        uint32_t clobbered;
    } cases[] = {
        {CODE("\x66\x2e\x0f\x1f\x84\x00\0\0\0\0"), X86_PADDING},
        {CODE("\x48\xbb\1\2\3\4\5\6\7\x08"), X86_OTHER, 1 << X86_RBX},          /* movabs $…, %rbx */
        {CODE("\x66\x81\xc5\x34\x12"), X86_OTHER, 1 << X86_RBP},                /* add $0x1234, %bp */
        {CODE("\xb5\x01"), X86_OTHER, 1 << X86_RCX},                            /* mov $1, %ch */
        {CODE("\x40\xb5\x01"), X86_OTHER, 1 << X86_RBP},                        /* mov $1, %bpl */
        {CODE("\x48\x83\xfd\x01"), X86_OTHER},                                  /* cmp $1, %rbp */
        {CODE("\xf7\xc3\1\0\0\0"), X86_OTHER},                                  /* test $1, %ebx */
        {CODE("\x48\xf7\xdb"), X86_OTHER, 1 << X86_RBX},                        /* neg %rbx */
        {CODE("\x48\x83\xe4\xe0"), X86_OTHER, 1 << X86_RSP},                    /* and $-32, %rsp */
        {CODE("\x0f\xa2"), X86_OTHER, 1 << X86_RBX},                            /* cpuid */
        {CODE("\xf3\x0f\x7e\xe5"), X86_OTHER},                                  /* movq %xmm5, %xmm4 */
        {CODE("\xc5\xf8\x77"), X86_OTHER},                                      /* vzeroupper */
        {CODE("\xc5\xfd\xd7\xe9"), X86_OTHER, 1 << X86_RBP},                    /* vpmovmskb %ymm1, %ebp */
        {CODE("\xc4\xe2\xe3\xf6\xe8"), X86_OTHER, 1 << X86_RBP | 1 << X86_RBX}, /* mulx %rax, %rbx, %rbp */
        {CODE("\x62\xf3\x7d\x48\x3f\x47\x01\x04"), X86_OTHER},                  /* vpcmpneqb 64(%rdi), %zmm0, %k0 */
        {CODE("\x48\x8d\x65\xd8"), X86_ADDRESS},                                /* lea -40(%rbp), %rsp */
        {CODE("\x48\x8b\x5c\x24\x08"), X86_LOAD},                               /* mov 8(%rsp), %rbx */
        {CODE("\x3e\xff\xe0"), X86_JUMP},                                       /* notrack jmp *%rax */
        {CODE("\x66\x66\x48\xe8\0\0\0\0"), X86_CALL},                           /* as in a call to __tls_get_addr */
        {CODE("\xf3\xc3"), X86_RETURN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct x86_instruction instruction;
        assert_false(x86_decode(cursor_of(cases[i].bytes, cases[i].length - 1), 0, &instruction));
        assert_true(x86_decode(cursor_of(cases[i].bytes, cases[i].length), 0, &instruction));
        assert_int_equal(instruction.length, cases[i].length);
        assert_int_equal(instruction.effect, cases[i].effect);
        assert_int_equal(instruction.clobbered, cases[i].clobbered);
    }
}

int main(int count, char **arguments)
{
    for (int i = 2; i < count; i++)
        survey_file(arguments[i], strtoul(arguments[1], NULL, 10), true);
    const struct CMUnitTest tests[] = {cmocka_unit_test(instructions_decode),
                                       cmocka_unit_test(rows_match_the_cfi_of_libc),
                                       cmocka_unit_test(rows_match_the_cfi_of_python)};
    return count > 2 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
