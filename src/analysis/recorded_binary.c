#include "analysis/recorded_binary.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "object/binary_search.h"

enum {
    MIN_STRING_BYTES = 2,
    MAX_STRING_BYTES = 512,
};

static void find_file(struct recorded_binary *binary, const struct profile *profile, const struct profile_binary *row,
                      const struct debug_search *search)
{
    struct wanted_binary wanted = {profile_string(profile, row->path), profile_string(profile, row->build_id),
                                   row->fingerprint};
    if (!profile_binary_has_addresses(row))
        buffer_printf(&binary->problem, row->flags & BINARY_INTERPRETED
                                            ? "it is interpreted, or was compiled at run time"
                                            : "this profile has only its name, and no addresses");
    else if (row->flags & BINARY_KERNEL)
        buffer_printf(&binary->problem, "the kernel moves and patches its code at each boot, so no file has what ran");
    else if (row->flags & BINARY_UNREADABLE)
        buffer_printf(&binary->problem, "the code was generated at run time, or its file could not be read then");
    else if (row->flags & BINARY_UNPLACED && !row->build_id)
        buffer_printf(&binary->problem, "this profile has no build id, by which to tell the binary that ran");
    else if (row->flags & BINARY_UNPLACED)
        buffer_printf(&binary->problem, "the addresses of an import need its binary, by build id; give --sysroot");
    else
        binary->file = binary_search(search, &wanted, &binary->problem, &binary->modified_unix_ns);
}

struct error *recorded_binary_create(const struct profile *profile, const struct profile_binary *row,
                                     const struct debug_search *search, struct recorded_binary **ret)
{
    CLEANUP(recorded_binary_destroy_pointer) struct recorded_binary *binary = calloc(1, sizeof(*binary));
    TRY_ALLOC(binary);
    find_file(binary, profile, row, search);
    TRY_ALLOC(!binary->problem.failed);
    if (binary->file) {
        debug_lookup_begin(&binary->debug, search, binary->file, profile_string(profile, row->path), -1);
        struct elf_file *debug_file = debug_lookup_finish(&binary->debug, binary->file);
        if (!debug_file && !elf_file_section(binary->file, ".debug_info", &(struct elf_section){0}))
            debug_file = binary->debug.proven = debug_file_obtain(search, elf_file_build_id(binary->file),
                                                                  path_base_name(profile_string(profile, row->path)));
        plt_init(&binary->plt, binary->file);
        TRY(symbols_create(binary->file, debug_file, &binary->symbols));
        TRY(data_symbols_init(&binary->data, binary->file, debug_file));
        TRY(cfi_create(binary->file, debug_file, &binary->cfi));
        TRY(source_namer_create(binary->file, debug_file, search, profile_string(profile, row->path), -1,
                                &binary->source));
    }
    *ret = TAKE(binary);
    return NULL;
}

void recorded_binary_destroy(struct recorded_binary *binary)
{
    source_namer_destroy_pointer(&binary->source);
    cfi_destroy_pointer(&binary->cfi);
    data_symbols_deinit(&binary->data);
    symbols_destroy_pointer(&binary->symbols);
    debug_lookup_deinit(&binary->debug);
    elf_file_close_pointer(&binary->file);
    buffer_deinit(&binary->problem);
    free(binary);
}

bool recorded_binary_function_end(const struct recorded_binary *binary, uint64_t elf_vaddr, uint64_t *ret)
{
    struct symbol symbol;
    struct cfi_fde fde;
    if (plt_find(&binary->plt, binary->symbols, elf_vaddr, &symbol) ||
        (symbols_find(binary->symbols, elf_vaddr, &symbol) && symbol.start_elf_vaddr == elf_vaddr))
        *ret = symbol.end_elf_vaddr;
    else if (cfi_find(binary->cfi, elf_vaddr, &fde) == CFI_FOUND && fde.start == elf_vaddr)
        *ret = fde.end;
    else
        return false;
    return true;
}

static bool find_symbol(const struct recorded_binary *binary, uint64_t elf_vaddr, struct symbol *ret,
                        const char **suffix_ret)
{
    *suffix_ret = PLT_SUFFIX;
    if (plt_find(&binary->plt, binary->symbols, elf_vaddr, ret))
        return true;
    *suffix_ret = "@got";
    if (plt_find_slot(&binary->plt, binary->symbols, elf_vaddr, ret))
        return true;
    *suffix_ret = "";
    return symbols_find(binary->symbols, elf_vaddr, ret) ||
           symbols_find_label(binary->symbols, elf_vaddr, false, ret) ||
           data_symbols_find(&binary->data, elf_vaddr, ret);
}

bool recorded_binary_name(const struct recorded_binary *binary, uint64_t elf_vaddr, enum demangle_style style,
                          struct buffer *name)
{
    struct symbol symbol;
    const char *suffix;
    if (!find_symbol(binary, elf_vaddr, &symbol, &suffix))
        return false;
    AUTO_FREE char *mangled = strndup(symbol.name.bytes, symbol.name.length);
    name->failed |= !mangled;
    if (!mangled)
        return false;
    demangle_as(style, mangled, name);
    /* A jump to the cold part must not read as one to the function's own start. */
    if (style != DEMANGLE_NONE && symbol_is_clone(mangled))
        suffix = strchrnul(mangled, '.');
    buffer_printf(name, "%s", suffix);
    if (elf_vaddr != symbol.start_elf_vaddr)
        buffer_printf(name, "+0x%" PRIx64, elf_vaddr - symbol.start_elf_vaddr);
    return true;
}

bool recorded_binary_string(const struct recorded_binary *binary, uint64_t elf_vaddr, struct text *ret)
{
    struct elf_section constants;
    if (!elf_file_section(binary->file, ".rodata", &constants) || elf_vaddr - constants.elf_vaddr >= constants.size)
        return false;
    size_t offset = elf_vaddr - constants.elf_vaddr, limit = MIN(constants.size - offset, MAX_STRING_BYTES), length = 0;
    const uint8_t *bytes = constants.bytes + offset;
    while (length < limit && (isprint(bytes[length]) || isspace(bytes[length])))
        length++;
    *ret = (struct text){(const char *)bytes, length};
    return length >= MIN_STRING_BYTES && length < limit && !bytes[length];
}
