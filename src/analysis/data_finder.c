#include "analysis/data_finder.h"

enum {
    WORK_ALLOWANCE = 1 << 22,
    WORK_PER_BYTE = 64, /* of the file */
};

struct error *data_finder_init(struct data_finder *finder, struct elf_file *file, struct elf_file *debug_file,
                               struct cfi *cfi, struct dwarf_places places)
{
    const struct data_machine *machine = data_machine_of(file);
    finder->binary = (struct data_binary){file, cfi, .machine = machine,
                                          .work_left = WORK_ALLOWANCE + WORK_PER_BYTE * elf_file_contents(file).size};
    TRY(machine->open ? machine->open(&finder->decoder) : NULL);
    finder->binary.decoder = finder->decoder;
    places.reads_locations = true;
    TRY(dwarf_create_at(dwarf_stated_bytes(file) ? file : debug_file, &places, &finder->dwarf));
    return dwarf_data_create(finder->dwarf, &finder->binary.data);
}

void data_finder_deinit(struct data_finder *finder)
{
    data_flow_deinit(&finder->flow);
    dwarf_data_destroy_pointer(&finder->binary.data);
    dwarf_destroy_pointer(&finder->dwarf);
    if (finder->decoder)
        finder->binary.machine->close(finder->decoder);
}

static struct data_finding by_instruction(struct data_site site)
{
    struct data_finding finding = {site.miss, .reach = site.reach};
    if (site.operation) {
        finding.reads = site.operation->reads;
        finding.writes = site.operation->writes;
        finding.bytes = site.operation->operand == OPERAND_PLAIN ? site.operation->bytes : 0;
    }
    if (!finding.miss)
        finding.miss = data_field_find(finding.reach, finding.bytes, &finding.field, NULL);
    /* Compilers test and change a part of a field, but a store to a part means that the pointer has been cast. */
    if (!finding.miss && !finding.reads && data_reach_splits_scalar(finding.reach, finding.bytes))
        finding.miss = MISS_NO_FIELD;
    return finding;
}

/* Where it is not certain which bytes were touched, it is the one at the address that counts. */
static bool by_address(const struct data_place *global, uint64_t elf_vaddr, bool is_exact, struct data_finding *finding)
{
    int64_t offset = (int64_t)(global->piece_offset + elf_vaddr) - global->offset;
    finding->reach = (struct data_reach){global->type, offset, 0, global};
    bool may_straddle = elf_vaddr % SMALLEST_PAGE_BYTES == 0 && finding->bytes > sizeof(uint64_t);
    finding->miss = MISS_NO_FIELD;
    if (is_exact && finding->bytes && !may_straddle)
        finding->miss = data_field_find(finding->reach, finding->bytes, &finding->field, NULL);
    if (finding->miss) {
        finding->bytes = 0;
        finding->miss = data_field_find(finding->reach, 0, &finding->field, NULL);
    }
    return !finding->miss;
}

static bool is_storage(const struct data_field *field)
{
    return field->is_raw || (field->type && field->type->kind == DATA_UNION);
}

struct data_finding data_finder_find(struct data_finder *finder, uint64_t elf_vaddr,
                                     const struct profile_access *access)
{
    bool has_address = access->flags & ACCESS_HAS_ADDRESS && access->address;
    uint64_t distance = access->address - access->instruction;
    /* An instruction may reach into the next page, and then faults at its start. */
    if (has_address && (!distance || (distance < 16 && access->address % SMALLEST_PAGE_BYTES == 0)))
        return (struct data_finding){MISS_CODE_FETCH};
    struct data_finding finding = by_instruction(data_flow_site(&finder->flow, &finder->binary, elf_vaddr));
    if (!has_address)
        return finding;

    const struct elf_file *file = finder->binary.file;
    uint64_t data_elf_vaddr = elf_vaddr + distance;
    bool is_in_file = access->instruction && (elf_file_is_data(file, data_elf_vaddr) ||
                                              elf_file_bytes_at(file, data_elf_vaddr, &(struct elf_section){0}));
    const struct data_place *global = is_in_file ? dwarf_data_global(finder->binary.data, data_elf_vaddr) : NULL;
    const struct data_place *variable = finding.miss ? NULL : finding.reach.variable;
    bool is_contradicted = !finding.miss && (!data_reach_allows(finding.reach, finding.bytes, access->address) ||
                                             (variable && (variable->base == PLACE_BASE_FILE || is_in_file)));
    struct data_finding placed = finding;
    /* The address knows best, unless it is in mere storage, of which a pointer says what it holds now. */
    if (global && by_address(global, data_elf_vaddr, access->flags & ACCESS_IS_EXACT, &placed) &&
        (finding.miss || is_contradicted || !is_storage(&placed.field) || data_type_is_byte(finding.field.root)))
        return placed;
    if (is_contradicted || (!finding.miss && global && placed.miss && global->type->kind != DATA_OPAQUE))
        finding.miss = MISS_ADDRESS;
    else if (finding.miss == MISS_UNTYPED && is_in_file)
        finding.miss = MISS_GLOBAL;
    return finding;
}
