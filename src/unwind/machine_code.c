#include "unwind/machine_code.h"

#include "object/elf_isa.h"
#include "unwind/aarch64_patterns.h"
#include "unwind/x86_64_patterns.h"

/* Nothing is known by sight in the code of any other architecture. */
#define DISPATCH(file, otherwise, name, ...)                      \
    (!elf_has_known_isa(file)       ? (otherwise)                 \
     : elf_isa(file) == ISA_AARCH64 ? aarch64_##name(__VA_ARGS__) \
                                    : x86_##name(__VA_ARGS__))

size_t code_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret)
{
    return DISPATCH(file, 0, trampoline_at, file, elf_vaddr, ret);
}

bool code_follows_call(const struct elf_file *file, uint64_t elf_vaddr)
{
    return DISPATCH(file, false, follows_call, file, elf_vaddr);
}

uint64_t code_described_end(const struct elf_file *file, const struct cfi_fde *fde)
{
    return DISPATCH(file, fde->end, described_end, file, fde);
}

uint64_t code_entry_end(const struct elf_file *file)
{
    return DISPATCH(file, 0, entry_end, file);
}

bool code_known_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret)
{
    return DISPATCH(file, false, known_plan, file, elf_vaddr, is_exact, ret);
}

bool code_is_program(const struct elf_file *file)
{
    return elf_file_header(file)->e_type == ET_EXEC || elf_file_segment(file, PT_INTERP);
}
