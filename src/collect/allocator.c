#include "collect/allocator.h"

#include "collect/probe_sites.h"
#include "object/debug_lookup.h"
#include "object/elf_isa.h"
#include "object/symbol_table.h"

enum {
    FUNCTION_LIMIT = 256
};

struct function {
    uint64_t elf_vaddr;
    enum site_kind kind;
    uint64_t size_bytes;
    struct early_return early;
};

struct functions {
    struct function items[FUNCTION_LIMIT];
    size_t count;
    bool has_malloc, has_free;
    struct debug_lookup debug;
};

static void functions_deinit(struct functions *functions)
{
    debug_lookup_deinit(&functions->debug);
}

/* reallocarray is left out, since it only jumps to realloc. What mremap gives is not counted. */
static const struct {
    const char *name;
    enum site_kind kind;
} c_functions[] = {
    {"malloc", SITE_MALLOC},
    {"valloc", SITE_MALLOC},
    {"pvalloc", SITE_MALLOC},
    {"mallocx", SITE_MALLOC},
    {"calloc", SITE_CALLOC},
    {"realloc", SITE_REALLOC},
    {"rallocx", SITE_REALLOC},
    {"memalign", SITE_MEMALIGN},
    {"aligned_alloc", SITE_MEMALIGN},
    {"posix_memalign", SITE_POSIX_MEMALIGN},
    {"free", SITE_FREE},
    {"free_sized", SITE_FREE},
    {"free_aligned_sized", SITE_FREE},
    {"dallocx", SITE_FREE},
    {"sdallocx", SITE_FREE},
    {"mmap", SITE_MMAP},
    {"mmap64", SITE_MMAP},
    {"munmap", SITE_MUNMAP},
    {"mremap", SITE_MUNMAP},
};

/* Redis and Rust build jemalloc with these. */
static struct text without_prefix(struct text name)
{
    static const char *const prefixes[] = {"je_", "_rjem_"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return text_after(name, strlen(prefixes[i]));
    return name;
}

/* The standard forms alone: a placement form may take its memory from anywhere. */
static bool is_operator(struct text name, const char *single, const char *array)
{
    static const char *const tails[] = {
        "", "m", "RKSt9nothrow_t", "St11align_val_t", "mSt11align_val_t", "St11align_val_tRKSt9nothrow_t",
    };
    if (!text_starts_with(name, single) && !text_starts_with(name, array))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(tails); i++)
        if (text_equal(text_after(name, strlen(single)), text_of(tails[i])))
            return true;
    return false;
}

/* SITE_RETURN for any other function. */
static enum site_kind kind_of(struct text name)
{
    if (text_starts_with(name, "_Z")) {
        if (is_operator(name, "_Znwm", "_Znam"))
            return SITE_NEW;
        return is_operator(name, "_ZdlPv", "_ZdaPv") ? SITE_FREE : SITE_RETURN;
    }
    for (size_t i = 0; i < ARRAY_SIZE(c_functions); i++)
        if (text_equal(name, text_of(c_functions[i].name)))
            return c_functions[i].kind;
    return SITE_RETURN;
}

static bool has_function(const struct functions *functions, uint64_t elf_vaddr)
{
    for (size_t i = 0; i < functions->count; i++)
        if (functions->items[i].elf_vaddr == elf_vaddr)
            return true;
    return false;
}

static void add_functions(struct functions *functions, const struct elf_file *file, struct symbol_table table)
{
    for (uint32_t index = 0; index < table.count && functions->count < FUNCTION_LIMIT; index++) {
        Elf64_Sym symbol = symbol_table_get(&table, index);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        struct text name = without_prefix(symbol_table_name(&table, index).text);
        enum site_kind kind = kind_of(name);
        if (kind == SITE_RETURN || !elf_file_is_code(file, symbol.st_value))
            continue;
        functions->has_malloc |= text_equal(name, text_of("malloc"));
        functions->has_free |= text_equal(name, text_of("free"));
        if (!has_function(functions, symbol.st_value))
            functions->items[functions->count++] = (struct function){symbol.st_value, kind, symbol.st_size};
    }
}

/* A library that serves others exports its functions, so only a program's debug file is worth looking for. */
static bool find_functions(struct elf_file *file, const struct debug_search *search, int root_fd, struct functions *ret)
{
    if (!elf_has_known_isa(file) || elf_isa(file) != ISA_HOST)
        return false;
    struct symbol_table full = symbol_table_full(file);
    add_functions(ret, file, symbol_table_dynamic(file));
    add_functions(ret, file, full);
    if (!full.count && !elf_file_is_library(file)) {
        debug_lookup_begin(&ret->debug, search, file, elf_file_path(file), root_fd);
        struct elf_file *debug_file = debug_lookup_finish(&ret->debug, file);
        if (debug_file)
            add_functions(ret, file, symbol_table_full(debug_file));
    }
    return ret->has_malloc && ret->has_free;
}

bool allocator_is_in(struct elf_file *file, const struct debug_search *search, int root_fd)
{
    CLEANUP(functions_deinit) struct functions functions = {0};
    return find_functions(file, search, root_fd, &functions);
}

static struct error *add_site(struct allocator *allocator, const struct elf_file *file, struct function place)
{
    bool has_one_argument = place.kind == SITE_FREE || place.kind == SITE_MALLOC || place.kind == SITE_NEW;
    if (place.kind >= SITE_FREE)
        place.elf_vaddr = probe_sites_find_entry(file, place.elf_vaddr, place.size_bytes, has_one_argument);
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        uint64_t before = place.elf_vaddr - segment->p_vaddr, after = segment->p_filesz - before;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || before >= segment->p_filesz)
            continue;
        bool is_library = elf_file_is_library(file) && segment->p_filesz <= SITE_REACH_LIMIT;
        uint64_t cookie = is_library ? site_cookie(place.kind, before, after) : site_cookie(place.kind, 0, 0);
        cookie = place.kind == SITE_EARLY_RETURN ? early_return_cookie(place.early) : cookie;
        TRY_ALLOC(VECTOR_PUSH(&allocator->sites, (struct allocator_site){segment->p_offset + before, cookie}));
        break;
    }
    return NULL;
}

static struct error *add_sites(struct allocator *allocator, struct elf_file *file, const struct functions *functions)
{
    struct function_start starts[FUNCTION_LIMIT];
    size_t start_count = 0;
    for (const struct function *each = functions->items; each < functions->items + functions->count; each++)
        if (each->kind >= SITE_REALLOC)
            starts[start_count++] = (struct function_start){each->elf_vaddr, each->kind != SITE_POSIX_MEMALIGN};

    CLEANUP(function_exits_deinit) struct function_exits found = {0};
    TRY(probe_sites_find_exits(file, debug_lookup_file(&functions->debug), starts, start_count, &found));
    VECTOR_EACH(end, &found.exits) {
        struct function place = {end->elf_vaddr, end->kind, .early = end->early};
        TRY(has_function(functions, place.elf_vaddr) ? NULL : add_site(allocator, file, place));
    }
    for (enum site_kind kind = SITE_FREE; kind <= SITE_MMAP; kind++)
        for (size_t i = 0; i < functions->count; i++)
            TRY(functions->items[i].kind == kind ? add_site(allocator, file, functions->items[i]) : NULL);
    return NULL;
}

struct error *allocator_find(struct elf_file *file, const struct debug_search *search, int root_fd,
                             struct allocator *ret)
{
    CLEANUP(functions_deinit) struct functions functions = {0};
    struct error *error = find_functions(file, search, root_fd, &functions) ? add_sites(ret, file, &functions) : NULL;
    if (error)
        ret->sites.count = 0;
    return error_wrap(error, "cannot probe the allocator in %s", elf_file_path(file));
}

void allocator_deinit(struct allocator *allocator)
{
    vector_deinit(&allocator->sites);
}
