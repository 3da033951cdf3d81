#include "analysis/diagnosis_code.h"

#include "object/aarch64_code.h"
#include "object/cfi.h"
#include "object/elf_isa.h"
#include "object/go_table.h"
#include "object/symbols.h"

enum {
    PADDING_LIMIT_BYTES = 64,
    START_UP_BYTES = 256, /* crtbegin.o has no CFI, and is in nearly every binary */
    FUNCTION_ALIGNMENT_BYTES = 16,
    PROLOGUE_BYTES = 32,
    RECORD_REACH_BYTES = 512,
    PROLOGUE_ROWS = 8,
    STEP_LIMIT = 1 << 24, /* the shares are then those of the code seen so far */
};

static const char *const stub_sections[] = {".init", ".fini", ".plt", ".plt.got", ".plt.sec", ".iplt"};

struct surveyor {
    struct elf_file *file;
    struct cfi *cfi;
    struct symbols *symbols;
    struct code_survey *survey;
    struct go_table go;
    uint64_t steps;
};

/* An arm64 function points x29 into its frame, or needs no record since it calls nothing first. GCC's CFI does not
 * tell. */
static bool has_frame_record(const struct elf_file *file, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end && at - start < RECORD_REACH_BYTES; at += AARCH64_INSTRUCTION_BYTES) {
        uint32_t word = aarch64_word_at(file, at);
        if ((word & 0xffc003ff) == 0x910003fd) /* add x29, sp, #offset */
            return true;
        if (aarch64_branch_of(word).flow == AARCH64_CALL)
            return false;
    }
    return true;
}

/* On x86-64, `push %rbp` and then `mov %rsp,%rbp`. A compiler may schedule other instructions around them. */
static bool has_prologue(const struct elf_file *file, uint64_t start, uint64_t end)
{
    if (elf_isa(file) == ISA_AARCH64)
        return has_frame_record(file, start, end);
    struct elf_section code;
    if (!elf_file_bytes_at(file, start, &code))
        return false;
    const uint8_t *move = memmem(code.bytes, MIN(MIN(code.size, end - start), PROLOGUE_BYTES), "\x48\x89\xe5", 3);
    return move && memchr(code.bytes, 0x55, (size_t)(move - code.bytes));
}

/* Surer than the instructions, which look the same where the register only points at a local. */
static bool is_based_on_frame_pointer(struct cfi *cfi, const struct cfi_fde *fde)
{
    struct cfi_rows rows;
    bool has_row = cfi_rows_seek(cfi, fde, fde->start, &rows);
    for (unsigned i = 0; has_row && i < PROLOGUE_ROWS; i++) {
        if (rows.row.cfa.base == X86_RBP)
            return true;
        has_row = rows.end < fde->end && cfi_rows_next(&rows);
    }
    return false;
}

static bool keeps_frame_pointer(struct surveyor *surveyor, const struct cfi_fde *fde)
{
    if (fde->isa == ISA_AARCH64)
        return has_frame_record(surveyor->file, fde->start, fde->end);
    return is_based_on_frame_pointer(surveyor->cfi, fde);
}

static void count_function(struct surveyor *surveyor, uint64_t start, bool has_frame_pointer)
{
    struct symbol symbol;
    surveyor->survey->functions++;
    surveyor->survey->named_functions += symbols_find(surveyor->symbols, start, &symbol) ||
                                         symbols_find_label(surveyor->symbols, start, false, &symbol) ||
                                         symbols_find_label(surveyor->symbols, start + 1, true, &symbol);
    surveyor->survey->frame_pointer_functions += has_frame_pointer;
}

static void survey_gap(struct surveyor *surveyor, uint64_t start, uint64_t end)
{
    if (end - start < PADDING_LIMIT_BYTES)
        return;
    surveyor->survey->uncovered_bytes += end - start;
    uint64_t last_start = UINT64_MAX;
    for (uint64_t offset = 0; offset < end - start && surveyor->steps < STEP_LIMIT;
         offset += FUNCTION_ALIGNMENT_BYTES, surveyor->steps++) {
        struct symbol symbol;
        if (symbols_find(surveyor->symbols, start + offset, &symbol) && symbol.start_elf_vaddr != last_start) {
            last_start = symbol.start_elf_vaddr;
            count_function(surveyor, last_start, has_prologue(surveyor->file, last_start, end));
        }
    }
}

static void survey_range(struct surveyor *surveyor, uint64_t start, uint64_t size)
{
    struct elf_section code;
    if (!elf_file_bytes_at(surveyor->file, start, &code))
        return;
    uint64_t end = start + MIN(size, code.size);
    for (uint64_t at = start; at < end && surveyor->steps < STEP_LIMIT; surveyor->steps++) {
        struct go_function function;
        if (go_table_find(&surveyor->go, at, &function)) {
            surveyor->survey->covered_bytes += MIN(function.end, end) - at;
            count_function(surveyor, at, true);
            at = function.end;
            continue;
        }
        struct cfi_fde fde;
        enum cfi_status status = cfi_find(surveyor->cfi, at, &fde);
        uint64_t next = MIN(MIN(fde.end, function.end), end);
        if (status == CFI_FOUND) {
            surveyor->survey->covered_bytes += next - at;
            count_function(surveyor, at, keeps_frame_pointer(surveyor, &fde));
        } else if (status == CFI_DAMAGED) {
            surveyor->survey->damaged_bytes += next - at;
        } else {
            survey_gap(surveyor, at, next);
        }
        at = next;
    }
}

static void survey_sections(struct surveyor *surveyor, const Elf64_Shdr *sections, size_t count)
{
    struct elf_section stubs[ARRAY_SIZE(stub_sections)] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(stubs); i++)
        elf_file_section(surveyor->file, stub_sections[i], &stubs[i]);

    for (const Elf64_Shdr *section = sections; section < sections + count; section++) {
        bool is_stubs = false;
        for (size_t i = 0; i < ARRAY_SIZE(stubs); i++)
            is_stubs |= stubs[i].bytes && stubs[i].elf_vaddr == section->sh_addr;
        if (section->sh_type == SHT_PROGBITS && (section->sh_flags & SHF_EXECINSTR) && !is_stubs)
            survey_range(surveyor, section->sh_addr, section->sh_size);
    }
}

static void survey_segments(struct surveyor *surveyor)
{
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(surveyor->file, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
            survey_range(surveyor, segments[i].p_vaddr, segments[i].p_filesz);
}

struct error *code_survey_take(struct elf_file *file, const struct debug_lookup *debug, struct code_survey *ret)
{
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    CLEANUP(symbols_destroy_pointer) struct symbols *symbols = NULL;
    TRY(cfi_create(file, debug->proven, &cfi));
    TRY(symbols_create(file, debug_lookup_file(debug), &symbols));
    *ret = (struct code_survey){.stripped = symbols_stripped(symbols), .is_go = go_built(file)};

    struct surveyor surveyor = {file, cfi, symbols, ret};
    go_table_init(&surveyor.go, file);
    ret->go_problem = surveyor.go.problem;
    size_t section_count;
    const Elf64_Shdr *sections = elf_file_sections(file, &section_count);
    if (section_count)
        survey_sections(&surveyor, sections, section_count);
    else
        survey_segments(&surveyor);
    if (ret->covered_bytes && ret->uncovered_bytes <= START_UP_BYTES)
        ret->uncovered_bytes = 0;
    return NULL;
}
