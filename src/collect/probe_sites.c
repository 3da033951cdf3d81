#include "collect/probe_sites.h"

#include <inttypes.h>

#include "base/map.h"
#include "collect/probe_code.h"
#include "object/cfi.h"
#include "object/plt.h"
#include "object/symbol_table.h"

enum {
    INSTRUCTION_LIMIT = 200000, /* jemalloc has a tenth of this */
    RETURN_LIMIT = 512,
};

struct search {
    struct elf_file *file;
    struct cfi *cfi;
    struct symbols *symbols;
    struct plt plt;
    struct map lengths; /* of the instructions seen, by address */
    VECTOR(uint64_t) waiting;
    struct direct_jumps direct;
    struct function_exits *found;
};

static void search_deinit(struct search *search)
{
    cfi_destroy_pointer(&search->cfi);
    symbols_destroy_pointer(&search->symbols);
    map_deinit(&search->lengths);
    vector_deinit(&search->waiting);
    vector_deinit(&search->direct.jumps);
}

static bool is_stub(const struct search *search, uint64_t at)
{
    for (size_t i = 0; i < ARRAY_SIZE(search->plt.sections); i++)
        if (at - search->plt.sections[i].elf_vaddr < search->plt.sections[i].size)
            return true;
    return false;
}

/* Empty unless the jump leads to the start of a function that has a name. */
static struct text name_destination(const struct search *search, const struct flow *jump)
{
    struct symbol symbol;
    bool is_found =
        jump->route == FLOW_THROUGH_SLOT ? plt_find_slot(&search->plt, search->symbols, jump->destination, &symbol)
        : is_stub(search, jump->destination)
            ? plt_find(&search->plt, search->symbols, jump->destination, &symbol)
            : symbols_find(search->symbols, jump->destination, &symbol) && symbol.start_elf_vaddr == jump->destination;
    return is_found ? symbol.name : text_of("");
}

/* A library may go through its linkage table to a function of its own. */
static struct error *follow_export(struct search *search, struct text name)
{
    struct symbol_table table = symbol_table_dynamic(search->file);
    for (uint32_t index = 0; name.length && index < table.count; index++) {
        Elf64_Sym symbol = symbol_table_get(&table, index);
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
            text_equal(symbol_table_name(&table, index).text, name))
            TRY_ALLOC(VECTOR_PUSH(&search->waiting, symbol.st_value));
    }
    return NULL;
}

static struct error *follow_jump(struct search *search, uint64_t at, const struct flow *jump)
{
    if (jump->route == FLOW_DIRECT)
        TRY_ALLOC(VECTOR_PUSH(&search->direct.jumps, (struct direct_jump){at, jump->destination}));
    struct text name = name_destination(search, jump);
    bool gives_argument = text_equal(name, text_of("memset")) || text_equal(name, text_of("memcpy")) ||
                          text_equal(name, text_of("memmove"));
    if (gives_argument && jump->effect == FLOW_JUMP)
        TRY_ALLOC(VECTOR_PUSH(&search->found->exits, (struct function_exit){at, SITE_RETURN_ARGUMENT}));
    else if (jump->route == FLOW_DIRECT && !is_stub(search, jump->destination))
        TRY_ALLOC(VECTOR_PUSH(&search->waiting, jump->destination));
    else
        TRY(follow_export(search, name));
    return NULL;
}

/*
 * CFI says where a function ends, so all up to there is read, and with it the cases of any switch. Without CFI only
 * the flow of control tells code from data.
 */
static struct error *follow(struct search *search, uint64_t at)
{
    struct cfi_fde fde;
    bool has_end = cfi_find(search->cfi, at, &fde) == CFI_FOUND;
    while (!map_get(&search->lengths, at) && (!has_end || at < fde.end)) {
        struct flow instruction;
        if (!elf_file_is_code(search->file, at) || !probe_code_decode(search->file, at, &instruction))
            return error_new("the instruction at 0x%" PRIx64 " is unknown", at);
        if (search->lengths.count == INSTRUCTION_LIMIT || search->found->exits.count == RETURN_LIMIT)
            return error_new("it has more than %d instructions or %d returns", INSTRUCTION_LIMIT, RETURN_LIMIT);
        TRY_ALLOC(map_put(&search->lengths, at, (void *)(uintptr_t)instruction.length));

        enum flow_effect effect = instruction.effect;
        if (effect == FLOW_RETURN)
            TRY_ALLOC(VECTOR_PUSH(&search->found->exits, (struct function_exit){at, SITE_RETURN}));
        if ((effect == FLOW_JUMP || effect == FLOW_BRANCH) && instruction.route != FLOW_COMPUTED)
            TRY(follow_jump(search, at, &instruction));
        if (!has_end && (effect == FLOW_JUMP || effect == FLOW_RETURN || effect == FLOW_TRAP))
            break;
        at += instruction.length;
    }
    return NULL;
}

static struct error *check_boundary(const struct search *search, uint64_t at)
{
    for (uint64_t back = 1; back < PROBE_CODE_LONGEST_BYTES; back++)
        if ((uintptr_t)map_get(&search->lengths, at - back) > back)
            return error_new("0x%" PRIx64 " is both an instruction and a part of one", at);
    return NULL;
}

/* Only with CFI has all of a function been read, and can its stack be walked from anywhere. */
static struct error *hasten_exits(struct search *search, uint64_t start)
{
    struct cfi_fde fde;
    if (cfi_find(search->cfi, start, &fde) != CFI_FOUND)
        return NULL;
    return probe_code_hasten_exits(search->file, start, fde.end, &search->direct, search->found);
}

struct error *probe_sites_find_exits(struct elf_file *file, struct elf_file *debug_file,
                                     const struct function_start *starts, size_t start_count,
                                     struct function_exits *ret)
{
    CLEANUP(search_deinit) struct search search = {.file = file, .found = ret};
    TRY(cfi_create(file, NULL, &search.cfi));
    TRY(symbols_create(file, debug_file, &search.symbols));
    plt_init(&search.plt, file);
    for (size_t i = 0; i < start_count; i++)
        TRY(follow(&search, starts[i].elf_vaddr));
    while (search.waiting.count)
        TRY(follow(&search, search.waiting.items[--search.waiting.count]));
    for (size_t i = 0; i < start_count; i++)
        TRY(check_boundary(&search, starts[i].elf_vaddr));
    for (size_t i = 0; i < start_count; i++)
        TRY(starts[i].returns_block ? hasten_exits(&search, starts[i].elf_vaddr) : NULL);
    VECTOR_EACH(found, &ret->exits)
        TRY(check_boundary(&search, found->elf_vaddr));
    return NULL;
}

void function_exits_deinit(struct function_exits *exits)
{
    vector_deinit(&exits->exits);
}
