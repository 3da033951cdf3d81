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
    } else if (plan.row.cfa.base != truth->cfa.base && (truth->cfa.base != X86_RSP || is_exact)) {
        /* Where a frame pointer is kept, either register can give the frame address. */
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
    for (uint64_t at = fde->start; at < fde->end && x86_decode(x86_code_at(survey->file, at), at, &instruction);
         at += instruction.length) {
        struct cfi_rows rows;
        assert_true(cfi_rows_seek(survey->cfi, fde, at, &rows));
        code_resolve_linkage_row(&rows.row, at);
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
    assert_non_null(survey.reader = code_reader_create(survey.file));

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

int main(int count, char **arguments)
{
    for (int i = 2; i < count; i++)
        survey_file(arguments[i], strtoul(arguments[1], NULL, 10), true);
    return 0;
}
