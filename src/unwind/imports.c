#include "unwind/imports.h"

#include "base/cursor.h"

enum {
    MAX_RELOCATIONS = 1 << 14, /* searched in each section */
    MAX_NAME_BYTES = 128,
};

static bool is_noreturn_name(struct text name)
{
    static const char *const names[] = {
        "_Exit",
        "_Unwind_Resume",
        "_ZSt9terminatev",
        "__assert_fail",
        "__assert_perror_fail",
        "__chk_fail",
        "__cxa_bad_cast",
        "__cxa_bad_typeid",
        "__cxa_call_terminate",
        "__cxa_call_unexpected",
        "__cxa_rethrow",
        "__cxa_throw",
        "__cxa_throw_bad_array_new_length",
        "__fortify_fail",
        "__libc_start_main",
        "__longjmp_chk",
        "__pthread_unwind_next",
        "__stack_chk_fail",
        "_exit",
        "_longjmp",
        "abort",
        "err",
        "errx",
        "exit",
        "longjmp",
        "pthread_exit",
        "quick_exit",
        "siglongjmp",
        "thrd_exit",
        "verr",
        "verrx",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_equal(name, text_of(names[i])))
            return true;
    return text_starts_with(name, "_ZSt") && memmem(name.bytes, name.length, "__throw_", strlen("__throw_"));
}

static struct cursor section_from(struct elf_file *file, const char *name, uint64_t offset)
{
    struct elf_section section;
    struct cursor cursor =
        elf_file_section(file, name, &section) ? cursor_of(section.bytes, section.size) : cursor_of("", 0);
    cursor_bytes(&cursor, offset);
    return cursor;
}

/* The number of the symbol, or 0. Linkers put the many relocations that have no symbol first. */
static uint64_t find_relocation(struct cursor relocations, uint64_t elf_vaddr)
{
    size_t count = cursor_left(&relocations) / sizeof(Elf64_Rela);
    cursor_bytes(&relocations, (count - MIN(count, MAX_RELOCATIONS)) * sizeof(Elf64_Rela));
    while (cursor_left(&relocations)) {
        Elf64_Rela relocation;
        cursor_copy(&relocations, &relocation, sizeof(relocation));
        if (relocation.r_offset == elf_vaddr)
            return ELF64_R_SYM(relocation.r_info);
    }
    return 0;
}

bool import_never_returns(struct elf_file *file, uint64_t elf_vaddr)
{
    uint64_t number = find_relocation(section_from(file, ".rela.plt", 0), elf_vaddr);
    if (!number)
        number = find_relocation(section_from(file, ".rela.dyn", 0), elf_vaddr);

    struct cursor symbol = section_from(file, ".dynsym", number * sizeof(Elf64_Sym));
    struct cursor names = section_from(file, ".dynstr", cursor_u32(&symbol));
    struct cursor name = cursor_split(&names, MIN(cursor_left(&names), MAX_NAME_BYTES));
    return is_noreturn_name(cursor_string(&name));
}
