#include "unwind/v8_builtins.h"

#include "object/symbol_table.h"
#include "unwind/x86_64_decode.h"
#include "unwind/x86_64_loose.h"

/* They are one run of over a megabyte, and nothing else of that size lacks CFI. */
#define SMALLEST_RUN_BYTES (512 * KIB)
#define MAX_LOOKUPS (1 << 16)

bool v8_is_in(const struct elf_file *file)
{
    Elf64_Sym symbol;
    return symbol_find_export(file, "_ZN2v82V810GetVersionEv", &symbol);
}

/* Goes through the FDEs from `at` to the gap that ends at `end`. */
static uint64_t find_gap_start(struct cfi *cfi, uint64_t at, uint64_t end)
{
    struct cfi_fde fde;
    for (size_t i = 0; i < MAX_LOOKUPS && at < end; i++, at = fde.end)
        if (cfi_find(cfi, at, &fde) == CFI_ABSENT && fde.end >= end)
            return at;
    return end;
}

struct v8_builtins v8_builtins_find(const struct elf_file *file, struct cfi *cfi)
{
    const uint64_t stride = SMALLEST_RUN_BYTES / 2;
    size_t count = 0, lookups = 0;
    const Elf64_Phdr *segments = v8_is_in(file) ? elf_file_segments(file, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        /* A gap that begins or ends the segment is data or padding. */
        bool follows_cfi = false;
        for (uint64_t offset = 0; offset < segment->p_filesz && lookups++ < MAX_LOOKUPS; offset += stride) {
            struct cfi_fde fde;
            uint64_t at = segment->p_vaddr + offset;
            bool is_gap = cfi_find(cfi, at, &fde) == CFI_ABSENT;
            follows_cfi |= !is_gap;
            if (!is_gap || !follows_cfi || fde.end - at < stride || fde.end - at > segment->p_filesz - offset)
                continue;
            struct v8_builtins run = {find_gap_start(cfi, at - stride, fde.end), fde.end};
            struct cursor code = x86_code_at(file, run.end - SMALLEST_RUN_BYTES);
            if (run.end - run.start >= SMALLEST_RUN_BYTES && cursor_u64(&code))
                return run;
        }
    }
    return (struct v8_builtins){0};
}

static struct cursor code_at(void *file, uint64_t elf_vaddr)
{
    return x86_code_at(file, elf_vaddr);
}

/* Unlike PLAN_FRAME_POINTER, this is no guess. */
static void plan_for_frame(struct plan *ret)
{
    *ret = (struct plan){.kind = PLAN_ROW, .return_column = X86_RIP};
    ret->row.cfa = (struct cfi_rule){.kind = CFI_IS, .base = X86_RBP, .offset = 16};
    for (unsigned number = X86_RAX; number <= X86_R15; number++)
        if (number != X86_RSP)
            cfi_row_set(&ret->row, number, (struct cfi_rule){.kind = CFI_UNDEFINED});
    cfi_row_set(&ret->row, X86_RBP, (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = -16});
    cfi_row_set(&ret->row, X86_RIP,
                (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = X86_RETURN_ADDRESS_AT});
}

bool v8_builtins_plan(struct v8_builtins builtins, struct elf_file *file, uint64_t elf_vaddr, bool is_exact,
                      struct plan *ret)
{
    if (elf_vaddr < builtins.start || elf_vaddr >= builtins.end)
        return false;
    if (is_exact)
        loose_code_plan(&(struct loose_code){code_at, file, .is_v8_builtin = true}, elf_vaddr, ret);
    if (!is_exact || ret->kind == PLAN_FRAME_POINTER)
        plan_for_frame(ret);
    return true;
}
