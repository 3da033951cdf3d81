#include "record/naming.h"

#include "object/symbols.h"

struct namer {
    struct symbols *symbols;
    struct unwind_module *module;
};

struct error *namer_create(struct elf_file *file, struct elf_file *debug_file, struct unwind_module *module,
                           struct namer **ret)
{
    CLEANUP(namer_destroy_pointer) struct namer *namer = calloc(1, sizeof(*namer));
    TRY_ALLOC(namer);
    namer->module = module;
    TRY(symbols_create(file, debug_file, &namer->symbols));
    *ret = TAKE(namer);
    return NULL;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    symbols_destroy(namer->symbols);
    free(namer);
}

bool namer_stripped(const struct namer *namer)
{
    return symbols_stripped(namer->symbols);
}

/* The symbol without a size, if any, that names the function whose FDE starts at `start`. */
static bool find_label(const struct namer *namer, uint64_t start, struct symbol *ret)
{
    if (symbols_find_label(namer->symbols, start, false, ret))
        return true;
    /* A signal trampoline's FDE starts a byte early, for unwinders that subtract 1 from a return address. */
    uint64_t same_start;
    return symbols_find_label(namer->symbols, start + 1, true, ret) &&
           (!namer->module ||
            (unwind_module_function_start(namer->module, start + 1, &same_start) && same_start == start));
}

struct error *namer_name(struct namer *namer, struct profile *profile, uint32_t location)
{
    uint64_t address = profile->locations.items[location].address;
    struct symbol symbol;
    if (!symbols_find(namer->symbols, address, &symbol)) {
        /* A profile that was read may know the FDE's start although the binary is gone. */
        uint64_t start = profile->locations.items[location].function_start;
        bool has_fde =
            (namer->module && unwind_module_function_start(namer->module, address, &start)) || start != address;
        if (!(has_fde ? find_label(namer, start, &symbol) : symbols_find_label(namer->symbols, address, true, &symbol)))
            return has_fde ? profile_name_location(profile, location, start, NULL, 0) : NULL;
        symbol.start_elf_vaddr = start;
    }
    struct profile_symbol named = {0};
    TRY(profile_intern_string(profile, symbol.name, &named.name));
    return profile_name_location(profile, location, symbol.start_elf_vaddr, &named, 1);
}

/* The rows of one binary's locations that have no name. */
struct unnamed {
    VECTOR(uint32_t) locations;
};

static struct error *complete_binary(struct profile *profile, struct profile_binary *binary,
                                     const struct unnamed *unnamed, const struct debug_search *search)
{
    const char *path = profile_string(profile, binary->path), *build_id = profile_string(profile, binary->build_id);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = debug_file_find_binary(search, path, build_id);
    CLEANUP(elf_file_close_pointer) struct elf_file *debug_file = debug_file_find(search, build_id);
    if (!file && !debug_file)
        return NULL;

    /* No CFI is needed: the recorder has left each function's start in the profile. */
    CLEANUP(namer_destroy_pointer) struct namer *namer = NULL;
    TRY(namer_create(file, debug_file, NULL, &namer));
    for (size_t i = 0; i < unnamed->locations.count; i++)
        TRY(namer_name(namer, profile, unnamed->locations.items[i]));
    if (file && elf_file_changed(file))
        return error_new("%s: changed while it was being read", elf_file_path(file));
    if (debug_file && elf_file_changed(debug_file))
        return error_new("%s: changed while it was being read", elf_file_path(debug_file));
    if (!namer_stripped(namer))
        binary->flags &= ~(uint32_t)BINARY_STRIPPED;
    return NULL;
}

static struct error *complete_binaries(struct profile *profile, struct unnamed *by_binary,
                                       const struct debug_search *search)
{
    for (uint32_t row = 0; row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        /* The addresses in these two kinds of binary are not those of any ELF file. */
        bool has_elf_vaddr = !(profile->binaries.items[location->binary].flags & (BINARY_KERNEL | BINARY_UNREADABLE));
        if (location->kind == LOCATION_CODE && location->symbol_count == 0 && has_elf_vaddr)
            TRY_ALLOC(VECTOR_PUSH(&by_binary[location->binary].locations, row));
    }
    for (size_t row = 0; row < profile->binaries.count; row++)
        if (by_binary[row].locations.count)
            TRY(complete_binary(profile, &profile->binaries.items[row], &by_binary[row], search));
    return NULL;
}

struct error *naming_complete(struct profile *profile, const struct debug_search *search)
{
    if (search->directory_count == 0 && !search->sysroot)
        return NULL;
    AUTO_FREE struct unnamed *by_binary = calloc(profile->binaries.count, sizeof(*by_binary));
    TRY_ALLOC(by_binary);
    struct error *error = complete_binaries(profile, by_binary, search);
    for (size_t row = 0; row < profile->binaries.count; row++)
        vector_deinit(&by_binary[row].locations);
    return error;
}
