#include "record/naming.h"

#include "object/data_symbols.h"
#include "object/debug_lookup.h"
#include "object/demangle.h"
#include "object/plt.h"
#include "record/placing.h"
#include "record/source_namer.h"
#include "unwind/machine_code.h"

struct namer {
    struct elf_file *file, *debug_file;
    struct unwind_module *module;
    struct symbols *symbols;
    struct data_symbols data_symbols;
    bool has_data_symbols;
    struct plt plt;
};

struct error *namer_create(struct elf_file *file, struct elf_file *debug_file, struct unwind_module *module,
                           struct namer **ret)
{
    CLEANUP(namer_destroy_pointer) struct namer *namer = calloc(1, sizeof(*namer));
    TRY_ALLOC(namer);
    namer->file = file;
    namer->debug_file = debug_file;
    namer->module = module;
    if (file)
        plt_init(&namer->plt, file);
    TRY(symbols_create(file, debug_file, &namer->symbols));
    *ret = TAKE(namer);
    return NULL;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    symbols_destroy(namer->symbols);
    data_symbols_deinit(&namer->data_symbols);
    free(namer);
}

bool namer_stripped(const struct namer *namer)
{
    return symbols_stripped(namer->symbols);
}

struct error *namer_find_data(struct namer *namer, uint64_t elf_vaddr, struct symbol *ret)
{
    if (!namer->has_data_symbols && namer->file)
        TRY(data_symbols_init(&namer->data_symbols, namer->file, namer->debug_file));
    namer->has_data_symbols = true;
    if (!data_symbols_find(&namer->data_symbols, elf_vaddr, ret))
        *ret = (struct symbol){.name = text_of("")};
    return NULL;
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

/* A thread in a signal trampoline's system call is just past its end, and never returns there. */
static bool find_ended_trampoline(const struct namer *namer, uint64_t address, uint64_t *start_ret)
{
    uint64_t start;
    struct plan plan;
    if (!unwind_module_function_start(namer->module, address - 1, &start) || address <= start + 1 ||
        code_trampoline_at(namer->file, start + 1, &plan) != address - (start + 1))
        return false;
    *start_ret = start;
    return true;
}

/* The dynamic loader's entry point has neither an FDE nor a size, and is at the root of each process's first stacks. */
static bool find_entry_point(const struct namer *namer, uint64_t address, uint64_t *start_ret)
{
    uint64_t entry = elf_file_header(namer->file)->e_entry;
    if (address < entry || address >= code_entry_end(namer->file))
        return false;
    *start_ret = entry;
    return true;
}

/* Where the function starts that holds a location which no symbol covers. */
static bool find_start(const struct namer *namer, const struct profile_location *location, uint64_t *ret)
{
    if (namer->module && namer->file)
        return unwind_module_function_start(namer->module, location->address, ret) ||
               find_ended_trampoline(namer, location->address, ret) || find_entry_point(namer, location->address, ret);
    /* A profile that was read knows it although the binary is gone. */
    *ret = location->function_start;
    return location->function_start != location->address;
}

static struct error *give_name(struct profile *profile, uint32_t location, struct symbol symbol)
{
    struct profile_symbol named = {0};
    TRY(profile_intern_string(profile, symbol.name, &named.name));
    return profile_name_location(profile, location, symbol.start_elf_vaddr, &named, 1);
}

static struct error *give_stub_name(struct profile *profile, uint32_t location, struct symbol target)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%.*s" PLT_SUFFIX, (int)target.name.length, target.name.bytes);
    TRY_ALLOC(!name.failed);
    return give_name(profile, location, (struct symbol){buffer_text(&name), target.start_elf_vaddr});
}

struct error *namer_name(struct namer *namer, struct profile *profile, uint32_t location)
{
    uint64_t address = profile->locations.items[location].address, start;
    struct symbol symbol;
    if (plt_find(&namer->plt, namer->symbols, address, &symbol))
        return give_stub_name(profile, location, symbol);
    if (symbols_find(namer->symbols, address, &symbol))
        return give_name(profile, location, symbol);
    if (!find_start(namer, &profile->locations.items[location], &start))
        return symbols_find_label(namer->symbols, address, true, &symbol) ? give_name(profile, location, symbol) : NULL;
    if (find_label(namer, start, &symbol))
        return give_name(profile, location, (struct symbol){symbol.name, start});
    return profile_name_location(profile, location, start, NULL, 0);
}

/* The rows of one binary's locations that have no name, or no line. */
struct unnamed {
    VECTOR(uint32_t) locations;
    VECTOR(uint32_t) imported; /* in an import, all of its locations: their places may be unknown too */
};

/* With DWARF at hand, its problem or none replaces that of the recording. */
static struct error *complete_sources(struct profile *profile, struct profile_binary *binary,
                                      const struct unnamed *unnamed, struct source_namer *namer)
{
    VECTOR_EACH(row, &unnamed->locations)
        TRY(source_namer_name(namer, profile, *row));
    binary->flags &= ~(uint32_t)BINARY_NO_LINES;
    const char *problem = source_namer_problem(namer);
    return profile_intern_string(profile, text_of(problem ? problem : ""), &binary->problem);
}

static struct error *complete_symbols(struct profile *profile, struct profile_binary *binary,
                                      const struct unnamed *unnamed, struct elf_file *file, struct elf_file *debug_file)
{
    /* No CFI is needed: the recorder has left each function's start in the profile. */
    CLEANUP(namer_destroy_pointer) struct namer *namer = NULL;
    TRY(namer_create(file, debug_file, NULL, &namer));
    VECTOR_EACH(row, &unnamed->locations) {
        if (!profile->locations.items[*row].symbol_count)
            TRY(namer_name(namer, profile, *row));
    }
    VECTOR_EACH(row, &unnamed->imported) {
        struct profile_location *location = &profile->locations.items[*row];
        struct symbol symbol;
        if (location->function_start == location->address && symbols_find(namer->symbols, location->address, &symbol))
            location->function_start = symbol.start_elf_vaddr;
    }
    if (!namer_stripped(namer))
        binary->flags &= ~(uint32_t)BINARY_STRIPPED;
    return NULL;
}

static bool place_binary(struct profile *profile, struct profile_binary *binary, const struct unnamed *unnamed,
                         const struct elf_file *file, const struct elf_file *debug_file)
{
    uint64_t bias;
    if (!placing_find_bias(binary, file, debug_file, &bias))
        return false;
    VECTOR_EACH(row, &unnamed->imported) {
        profile->locations.items[*row].address += bias;
        profile->locations.items[*row].function_start += bias;
    }
    binary->flags &= ~(uint32_t)BINARY_UNPLACED;
    binary->mapped_offset = binary->mapped_bytes = binary->problem = 0;
    return true;
}

static struct error *complete_binary(struct profile *profile, struct profile_binary *binary,
                                     const struct unnamed *unnamed, const struct debug_search *search)
{
    const char *path = profile_string(profile, binary->path), *build_id = profile_string(profile, binary->build_id);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = debug_file_find_binary(search, path, build_id);
    CLEANUP(debug_lookup_deinit) struct debug_lookup lookup = {0};
    if (file)
        debug_lookup_begin(&lookup, search, file, path, -1);
    else
        debug_lookup_by_build_id(&lookup, search, build_id);
    struct elf_file *debug_file = file ? debug_lookup_finish(&lookup, file) : lookup.proven;
    if (binary->flags & BINARY_UNPLACED && (file || debug_file) &&
        !place_binary(profile, binary, unnamed, file, debug_file)) {
        const char *problem = file ? "the profile's mapping of it does not fit its addresses or its file"
                                   : "its debug file does not tell which part was mapped, but the binary itself would";
        return profile_intern_string(profile, text_of(problem), &binary->problem);
    }

    CLEANUP(source_namer_destroy_pointer) struct source_namer *source = NULL;
    TRY(source_namer_create(file, debug_file, search, path, -1, &source));
    if (file || debug_file)
        TRY(complete_symbols(profile, binary, unnamed, file, debug_file));
    if (source)
        TRY(complete_sources(profile, binary, unnamed, source));
    else if (lookup.problem)
        TRY(profile_intern_string(profile, text_of(lookup.problem), &binary->problem));
    if (file && elf_file_changed(file))
        return error_new("%s: changed while it was being read", elf_file_path(file));
    if (debug_file && elf_file_changed(debug_file))
        return error_new("%s: changed while it was being read", elf_file_path(debug_file));
    return NULL;
}

static bool is_in_elf_file(const struct profile *profile, const struct profile_location *location)
{
    /* The addresses in these two kinds of binary are not those of any ELF file. */
    return location->kind == LOCATION_CODE &&
           !(profile->binaries.items[location->binary].flags & (BINARY_KERNEL | BINARY_UNREADABLE));
}

/* Where a .dwo file was missing, a location has its line but not its inlined calls. */
static bool may_lack_something(const struct profile *profile, const struct profile_location *location)
{
    return profile->binaries.items[location->binary].problem || !profile_location_has_source(profile, location);
}

static struct error *complete_binaries(struct profile *profile, struct unnamed *by_binary, uint32_t only,
                                       const struct debug_search *search)
{
    for (uint32_t row = 0; row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        if (!is_in_elf_file(profile, location))
            continue;
        if (profile->info.collector == COLLECTOR_IMPORT)
            TRY_ALLOC(VECTOR_PUSH(&by_binary[location->binary].imported, row));
        if (may_lack_something(profile, location))
            TRY_ALLOC(VECTOR_PUSH(&by_binary[location->binary].locations, row));
    }
    for (size_t row = 0; row < profile->binaries.count; row++)
        if ((by_binary[row].locations.count || by_binary[row].imported.count) && (!only || row == only))
            TRY(complete_binary(profile, &profile->binaries.items[row], &by_binary[row], search));
    return NULL;
}

struct error *naming_complete_binary(struct profile *profile, uint32_t binary, const struct debug_search *search)
{
    AUTO_FREE struct unnamed *by_binary = calloc(profile->binaries.count, sizeof(*by_binary));
    TRY_ALLOC(by_binary);
    struct error *error = complete_binaries(profile, by_binary, binary, search);
    for (size_t row = 0; row < profile->binaries.count; row++) {
        vector_deinit(&by_binary[row].locations);
        vector_deinit(&by_binary[row].imported);
    }
    return error;
}

struct error *naming_complete(struct profile *profile, const struct debug_search *search)
{
    return search->directory_count || search->sysroot ? naming_complete_binary(profile, 0, search) : NULL;
}
