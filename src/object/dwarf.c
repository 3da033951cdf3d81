#include "object/dwarf.h"

#include "object/demangle.h"
#include "object/dwarf_entry.h"
#include "object/dwarf_external.h"
#include "object/dwarf_lines.h"
#include "object/dwarf_qualified.h"
#include "object/dwarf_scopes.h"

struct dwarf_index {
    struct dwarf_lines lines;
    struct dwarf_scopes scopes;
};

struct dwarf {
    struct dwarf_context context;
    struct dwarf_file file;
    struct dwarf_external external;
    struct dwarf_qualifier qualifier;

    /* Units by address: those in .aranges, and the rest, which are opened only when an address is in none of those. */
    struct spans listed, unlisted;
    bool knows_unlisted;

    VECTOR(struct source_frame) frames;
};

/* Units that each had a copy of an inline function all claim the one that was kept. That is the first unit's. */
static uint32_t unit_rank(const struct dwarf *dwarf, const struct dwarf_unit *unit)
{
    return UINT32_MAX - (uint32_t)(unit - dwarf->file.units.items);
}

static bool read_arange_set(struct dwarf *dwarf, struct cursor *section)
{
    uint8_t offset_bytes;
    struct cursor set = dwarf_read_contribution(section, &offset_bytes);
    uint16_t version = cursor_u16(&set);
    struct dwarf_unit *unit = dwarf_file_unit_at(&dwarf->file, dwarf_read_offset(&set, offset_bytes));
    uint8_t address_bytes = cursor_u8(&set);
    cursor_bytes(&set, offset_bytes == 8 ? 9 : 5); /* the size of a segment selector, and padding to 16 bytes */
    /* A set that is of no use costs only time: its unit is found by its own ranges. */
    if (!unit || version != 2 || address_bytes != 8)
        return true;
    while (cursor_left(&set) >= 2 * sizeof(uint64_t)) {
        uint64_t start = cursor_u64(&set);
        struct span span = {start, start + cursor_u64(&set), unit_rank(dwarf, unit)};
        if (!dwarf_add_span(&dwarf->context, &dwarf->listed, span))
            return false;
        unit->is_in_aranges = true;
    }
    return true;
}

static void flatten(struct dwarf *dwarf, struct spans *spans)
{
    if (!dwarf_allocated(&dwarf->context, spans_flatten(spans)))
        vector_deinit(spans);
}

static void find_unlisted(struct dwarf *dwarf)
{
    dwarf->knows_unlisted = true;
    VECTOR_EACH(unit, &dwarf->file.units) {
        struct dwarf_entry root;
        size_t earlier = dwarf->unlisted.count;
        if (unit->is_in_aranges || !dwarf_unit_open(unit) || !dwarf_entry_at(unit, unit->root_offset, &root))
            continue;
        if (!dwarf_entry_add_spans(unit, &root, unit_rank(dwarf, unit), &dwarf->unlisted))
            dwarf->unlisted.count = earlier;
    }
    flatten(dwarf, &dwarf->unlisted);
}

static struct dwarf_unit *find_unit(struct dwarf *dwarf, uint64_t elf_vaddr)
{
    const struct span *span = spans_find(&dwarf->listed, elf_vaddr);
    if (!span && !dwarf->knows_unlisted)
        find_unlisted(dwarf);
    if (!span)
        span = spans_find(&dwarf->unlisted, elf_vaddr);
    return span ? &dwarf->file.units.items[UINT32_MAX - span->value] : NULL;
}

static struct dwarf_index *index_of(struct dwarf *dwarf, struct dwarf_unit *unit)
{
    struct dwarf_entry root;
    if (unit->index || !dwarf_unit_open(unit) || !dwarf_entry_at(unit, unit->root_offset, &root))
        return unit->index;
    unit->index = calloc(1, sizeof(*unit->index));
    if (!dwarf_allocated(&dwarf->context, unit->index != NULL))
        return NULL;

    struct text directory = dwarf_value_string(unit, root.fields[FIELD_DIRECTORY]);
    if (root.fields[FIELD_LINES].form)
        dwarf_lines_init(&unit->index->lines, unit, root.fields[FIELD_LINES].number, directory);
    struct text split_name = dwarf_value_string(unit, root.fields[FIELD_SPLIT_NAME]);
    struct dwarf_unit *split =
        split_name.length ? dwarf_external_split(&dwarf->external, unit, directory, split_name) : NULL;
    dwarf_scopes_init(&unit->index->scopes, split ? split : unit, &unit->index->lines);
    return unit->index;
}

struct dwarf_file *dwarf_main_file(struct dwarf *dwarf)
{
    return &dwarf->file;
}

struct dwarf_unit *dwarf_full_unit(struct dwarf *dwarf, struct dwarf_unit *unit)
{
    if (!dwarf_unit_open(unit))
        return NULL;
    const struct dwarf_index *index = unit->split_id ? index_of(dwarf, unit) : NULL;
    return index ? index->scopes.unit : unit;
}

struct text dwarf_declared_name(struct dwarf *dwarf, struct dwarf_unit *unit, uint64_t offset, struct text plain)
{
    struct text name = plain.length ? dwarf_qualify(&dwarf->qualifier, unit, offset) : plain;
    return name.length ? name : plain;
}

static uint64_t find_code_start(const struct elf_file *elf)
{
    uint64_t start = UINT64_MAX;
    size_t count;
    const Elf64_Shdr *sections = elf_file_sections(elf, &count);
    for (size_t i = 0; i < count; i++) {
        if (sections[i].sh_flags & SHF_EXECINSTR)
            start = MIN(start, sections[i].sh_addr);
    }
    return start == UINT64_MAX ? 1 : MAX(start, 1);
}

static void read_file(struct dwarf *dwarf, struct elf_file *elf)
{
    if (elf_file_header(elf)->e_type == ET_REL) {
        dwarf_fail(&dwarf->context, "it is not linked, so its DWARF has no addresses yet");
        return;
    }
    dwarf->context.code_start = find_code_start(elf);
    dwarf_allow(&dwarf->context, elf, dwarf_file_find_sections(&dwarf->file, elf, false));
    dwarf->file.shared = dwarf_external_shared(&dwarf->external, elf);
    dwarf_file_list_units(&dwarf->file);
    struct cursor aranges = dwarf->file.sections[DEBUG_ARANGES];
    for (bool ok = true; ok && cursor_left(&aranges);)
        ok = read_arange_set(dwarf, &aranges);
    flatten(dwarf, &dwarf->listed);
    elf_file_release_pages(elf); /* those of compressed sections will not be read again */
}

static bool has_dwarf(struct elf_file *elf)
{
    struct elf_section section;
    return elf && elf_file_section(elf, ".debug_info", &section);
}

struct error *dwarf_create_at(struct elf_file *file, const struct dwarf_places *places, struct dwarf **ret)
{
    struct dwarf *dwarf = calloc(1, sizeof(*dwarf));
    TRY_ALLOC(dwarf);
    dwarf->context.work_left = DWARF_WORK_ALLOWANCE;
    dwarf->context.reads_locations = places->reads_locations;
    dwarf->file.context = dwarf->external.context = &dwarf->context;
    dwarf->external.places = *places;
    if (has_dwarf(file))
        read_file(dwarf, file);
    else if (dwarf_stated_bytes(file))
        dwarf_fail(&dwarf->context, "its .debug_info is cut off, damaged, or expands past the limit");
    else
        dwarf_fail(&dwarf->context, "it has no readable DWARF, in itself or in a debug file");
    *ret = dwarf;
    return NULL;
}

struct error *dwarf_create(struct elf_file *file, struct elf_file *debug_file, const struct debug_search *search,
                           struct dwarf **ret)
{
    const char *path = file ? elf_file_path(file) : debug_file ? elf_file_path(debug_file) : "";
    struct dwarf_places places = {search, path, .root_fd = -1, .searches_host = true};
    return dwarf_create_at(has_dwarf(file) ? file : debug_file, &places, ret);
}

void dwarf_destroy(struct dwarf *dwarf)
{
    VECTOR_EACH(unit, &dwarf->file.units) {
        if (!unit->index)
            continue;
        dwarf_lines_deinit(&unit->index->lines);
        dwarf_scopes_deinit(&unit->index->scopes);
        free(unit->index);
    }
    dwarf_qualifier_deinit(&dwarf->qualifier);
    dwarf_external_deinit(&dwarf->external);
    dwarf_file_deinit(&dwarf->file);
    vector_deinit(&dwarf->listed);
    vector_deinit(&dwarf->unlisted);
    vector_deinit(&dwarf->frames);
    free(dwarf);
}

size_t dwarf_find(struct dwarf *dwarf, uint64_t elf_vaddr, const struct source_frame **frames_ret)
{
    *frames_ret = NULL;
    struct dwarf_unit *unit = elf_vaddr >= dwarf->context.code_start ? find_unit(dwarf, elf_vaddr) : NULL;
    struct dwarf_index *index = unit ? index_of(dwarf, unit) : NULL;
    if (!index)
        return 0;
    const struct span *span = spans_find(&index->scopes.spans, elf_vaddr);
    struct dwarf_scope *scope = span ? &index->scopes.all.items[span->value] : NULL;
    size_t count = scope ? scope->depth + 1 : 1;
    if (!dwarf_allocated(&dwarf->context, VECTOR_RESERVE(&dwarf->frames, count)))
        return 0;
    struct source_frame *frame = dwarf->frames.items;
    *frames_ret = frame;

    *frame = (struct source_frame){0};
    bool has_line = dwarf_lines_find(&index->lines, elf_vaddr, frame);
    if (!scope)
        return has_line;
    for (;; scope = &index->scopes.all.items[scope->caller]) {
        frame->name = dwarf_scope_name(&index->scopes, scope);
        frame->unit = index->scopes.unit;
        frame->entry_offset = scope->entry_offset;
        if (scope->caller == SCOPE_NONE)
            return count;
        *++frame = (struct source_frame){
            .line = scope->call_line, .column = scope->call_column, .discriminator = scope->call_discriminator};
        dwarf_lines_path(&index->lines, scope->call_file, frame);
    }
}

struct text dwarf_readable_name(struct dwarf *dwarf, const struct source_frame *frame)
{
    if (!frame->unit || symbol_is_mangled(frame->name))
        return frame->name;
    struct text name = dwarf_qualify(&dwarf->qualifier, frame->unit, frame->entry_offset);
    return name.length ? name : frame->name;
}

bool source_frame_is_part_of(const struct source_frame *frame, const struct source_frame *caller)
{
    return text_equal(frame->name, caller->name) &&
           dwarf_lines_from_declaration(frame->unit, frame->entry_offset, caller->line) == 0;
}

uint32_t source_frame_declared_line(const struct source_frame *frame)
{
    return (uint32_t)dwarf_declared_line(frame->unit, frame->entry_offset);
}

bool source_frame_is_by_llvm(const struct source_frame *frame)
{
    struct dwarf_entry root;
    if (!frame->unit || !dwarf_entry_at(frame->unit, frame->unit->root_offset, &root))
        return false;
    struct text producer = dwarf_value_string(frame->unit, root.fields[FIELD_PRODUCER]);
    return producer.length && memmem(producer.bytes, producer.length, "clang", strlen("clang"));
}

uint64_t dwarf_external_bytes(const struct dwarf *dwarf)
{
    return dwarf->external.bytes;
}

const char *dwarf_problem(const struct dwarf *dwarf)
{
    return dwarf->context.problem[0] ? dwarf->context.problem : NULL;
}

void source_frame_append_path(const struct source_frame *frame, struct buffer *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(frame->path); i++) {
        struct text part = frame->path[i];
        if (!part.length)
            continue;
        buffer_append(path, part.bytes, part.length);
        if (i + 1 < ARRAY_SIZE(frame->path) && !text_ends_with(part, "/"))
            buffer_append(path, "/", 1);
    }
}
