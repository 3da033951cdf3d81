/*
 * Every instruction of Debian's arm64 libraries: the rows against readelf's, and rows derived from the code against
 * those. With arguments, STRIDE FILE…, it measures every STRIDEth function of those files instead.
 */
#include <inttypes.h>
#include <stdio.h>

#include "../unit.h"
#include "object/aarch64_code.h"
#include "unwind/aarch64_derive.h"
#include "unwind/aarch64_patterns.h"

#define LIBRARIES "/usr/aarch64-linux-gnu/lib/"

struct tally {
    size_t asked, answered, wrong;
};

struct survey {
    struct elf_file *file;
    struct cfi *cfi;
    size_t rows, lagging;
    struct tally instructions, return_addresses;
};

static int column_of(const char *name)
{
    return !strcmp(name, "ra")   ? -1
           : !strcmp(name, "sp") ? AARCH64_SP
           : name[0] == 'x'      ? (int)strtol(name + 1, NULL, 10)
                                 : MAX_REGISTERS;
}

/* In readelf's words. It says "u" both for a register that is undefined and for one that has no rule yet. */
static void assert_rule_reads(struct cfi_rule rule, const char *expected)
{
    char words[32] = "u";
    if (rule.base == CFI_BASE_CFA && (rule.kind == CFI_AT || rule.kind == CFI_IS))
        snprintf(words, sizeof(words), "%c%+d", rule.kind == CFI_AT ? 'c' : 'v', rule.offset);
    else if (rule.kind == CFI_IS)
        snprintf(words, sizeof(words), "r%d", rule.base);
    else if (rule.kind == CFI_UNCHANGED && !strcmp(expected, "s"))
        return;
    else if (rule.kind != CFI_UNCHANGED && rule.kind != CFI_UNDEFINED)
        snprintf(words, sizeof(words), "exp");
    assert_string_equal(words, expected);
}

static void compare_row(struct survey *survey, char *line, const int *columns)
{
    struct cfi_fde fde;
    struct cfi_rows rows;
    uint64_t elf_vaddr = strtoull(strtok(line, " \n"), NULL, 16);
    assert_int_equal(cfi_find(survey->cfi, elf_vaddr, &fde), CFI_FOUND);
    assert_true(cfi_rows_seek(survey->cfi, &fde, elf_vaddr, &rows));
    char cfa[32] = "exp";
    if (rows.row.cfa.kind == CFI_IS && rows.row.cfa.base == AARCH64_SP)
        snprintf(cfa, sizeof(cfa), "sp%+d", rows.row.cfa.offset);
    else if (rows.row.cfa.kind == CFI_IS)
        snprintf(cfa, sizeof(cfa), "x%d%+d", rows.row.cfa.base, rows.row.cfa.offset);
    assert_string_equal(cfa, strtok(NULL, " \n"));
    for (const char *word; (word = strtok(NULL, " \n"));) {
        int column = word[0] == '(' ? MAX_REGISTERS : *columns++;
        if (column < MAX_REGISTERS)
            assert_rule_reads(rows.row.registers[column < 0 ? fde.return_column : column], word);
    }
    survey->rows++;
}

static void compare_with_readelf(struct survey *survey, const char *path)
{
    char line[1024];
    snprintf(line, sizeof(line), "readelf --debug-dump=frames-interp,no-follow-links '%s'", path);
    FILE *output = popen(line, "r"); /* NOLINT(cert-env33-c) */
    assert_non_null(output);
    int columns[128] = {0};
    for (uint64_t end = 0; fgets(line, sizeof(line), output);) {
        if (strstr(line, " CIE") || strstr(line, " FDE ")) {
            end = strstr(line, "..") ? strtoull(strstr(line, "..") + 2, NULL, 16) : 0;
        } else if (strstr(line, " LOC ")) {
            size_t count = 0;
            for (char *name = strtok(strstr(line, "CFA") + 3, " \n"); name; name = strtok(NULL, " \n"))
                columns[count++] = column_of(name);
        } else if (strspn(line, "0123456789abcdef") == 16 && strtoull(line, NULL, 16) < end) {
            compare_row(survey, line, columns);
        }
    }
    assert_int_equal(pclose(output), 0);
}

/* A register may be both in its slot and in place, and either of two registers may give the frame address. */
static bool disagree(const struct cfi_row *derived, const struct cfi_row *truth, bool is_exact)
{
    if (derived->cfa.base == truth->cfa.base && derived->cfa.offset != truth->cfa.offset)
        return true;
    for (int number = AARCH64_X19; number <= AARCH64_LR; number++) {
        struct cfi_rule ours = derived->registers[number], theirs = truth->registers[number];
        if (ours.kind == CFI_AT && theirs.kind == CFI_AT && ours.base == theirs.base && ours.offset != theirs.offset)
            return true;
    }
    bool is_saved = derived->registers[AARCH64_LR].kind == CFI_AT,
         is_truly_saved = truth->registers[AARCH64_LR].kind == CFI_AT;
    return is_saved != is_truly_saved && (!is_exact || !truth->cfa.offset || !derived->cfa.offset);
}

static void judge(struct survey *survey, uint64_t elf_vaddr, bool is_exact, const struct cfi_row *truth)
{
    struct tally *tally = is_exact ? &survey->instructions : &survey->return_addresses;
    struct plan plan;
    aarch64_derive_file_plan(survey->file, elf_vaddr, is_exact, &plan);
    tally->asked++;
    tally->answered += plan.kind == PLAN_ROW;
    if (plan.kind == PLAN_ROW && disagree(&plan.row, truth, is_exact)) {
        tally->wrong++;
        if (getenv("SHOW_WRONG"))
            printf("%" PRIx64 ": r%d%+d, not r%d%+d\n", elf_vaddr, plan.row.cfa.base, plan.row.cfa.offset,
                   truth->cfa.base, truth->cfa.offset);
    }
}

static void survey_function(struct survey *survey, const struct cfi_fde *fde)
{
    for (uint64_t at = fde->start; at < fde->end; at += AARCH64_INSTRUCTION_BYTES) {
        struct cfi_rows rows;
        assert_true(cfi_rows_seek(survey->cfi, fde, at, &rows));
        uint32_t word = aarch64_word_at(survey->file, at);
        if (word == AARCH64_NOP || fde->return_column != AARCH64_LR ||
            rows.row.registers[AARCH64_LR].kind == CFI_UNDEFINED)
            continue;
        bool lags;
        aarch64_check_row(survey->file, &rows, at, at + 1, &lags);
        survey->lagging += lags;
        aarch64_mend_row(&rows.row);
        if (!lags)
            judge(survey, at, true, &rows.row);
        if (aarch64_branch_of(word).flow == AARCH64_CALL)
            judge(survey, at + AARCH64_INSTRUCTION_BYTES - 1, false, &rows.row);
    }
}

static void print_tally(const char *what, struct tally tally)
{
    printf("  %-16s %8zu asked, %6.2f%% answered, %zu wrong\n", what, tally.asked,
           100.0 * (double)tally.answered / (double)tally.asked, tally.wrong);
}

static struct survey survey_file(const char *path, size_t stride)
{
    struct survey survey = {0};
    assert_ok(elf_file_open(path, &survey.file));
    assert_ok(cfi_create(survey.file, NULL, &survey.cfi));
    compare_with_readelf(&survey, path);
    struct cfi_fde fde = {0};
    for (size_t count = 0; fde.end != UINT64_MAX;)
        if (cfi_find(survey.cfi, fde.end, &fde) == CFI_FOUND && ++count % stride == 0)
            survey_function(&survey, &fde);
    printf("%s: %zu rows as readelf has them; %zu instructions ahead of their row\n", path, survey.rows,
           survey.lagging);
    print_tally("instructions", survey.instructions);
    print_tally("return addresses", survey.return_addresses);
    cfi_destroy(survey.cfi);
    elf_file_close(survey.file);
    return survey;
}

static void check_library(const char *path)
{
    if (access(path, R_OK)) {
        print_message("skipped: needs %s\n", path);
        skip();
    }
    struct survey survey = survey_file(path, 61);
    assert_true(survey.rows > 10000 && survey.return_addresses.asked > 100);
    assert_true(survey.instructions.answered >= survey.instructions.asked * 9 / 10);
    assert_true(survey.return_addresses.answered >= survey.return_addresses.asked * 8 / 10);
    assert_true(survey.instructions.wrong + survey.return_addresses.wrong <= survey.instructions.answered / 500);
}

TEST(the_c_library)
{
    check_library(LIBRARIES "libc.so.6");
}

TEST(the_cpp_library)
{
    check_library(LIBRARIES "libstdc++.so.6");
}

int main(int count, char **arguments)
{
    for (int i = 2; i < count; i++)
        survey_file(arguments[i], strtoul(arguments[1], NULL, 10));
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_c_library), cmocka_unit_test(the_cpp_library)};
    return count > 2 ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
