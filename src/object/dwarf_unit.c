#include "object/dwarf_unit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "object/dwarf_codes.h"
#include "object/dwarf_entry.h"

bool dwarf_fail(struct dwarf_context *context, const char *format, ...)
{
    if (context->problem[0])
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context->problem, sizeof(context->problem), format, arguments);
    va_end(arguments);
    return false;
}

void *dwarf_trim(void *items, size_t size)
{
    void *trimmed = size ? realloc(items, size) : NULL;
    return trimmed ? trimmed : items;
}

bool dwarf_unit_damaged(const struct dwarf_unit *unit, const char *part)
{
    return dwarf_fail(unit->file->context, "the DWARF unit at 0x%" PRIx64 " has damaged %s", unit->offset, part);
}

struct cursor dwarf_read_contribution(struct cursor *section, uint8_t *offset_bytes_ret)
{
    uint64_t length = cursor_u32(section);
    *offset_bytes_ret = length == UINT32_MAX ? 8 : 4;
    return cursor_split(section, length == UINT32_MAX ? cursor_u64(section) : length);
}

static const char *const section_names[] = {
    [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
    [DEBUG_STR] = "str",           [DEBUG_STR_OFFSETS] = "str_offsets",
    [DEBUG_RNGLISTS] = "rnglists", [DEBUG_RANGES] = "ranges",
    [DEBUG_ADDR] = "addr",         [DEBUG_LINE] = "line",
    [DEBUG_LINE_STR] = "line_str", [DEBUG_ARANGES] = "aranges",
    [DEBUG_LOC] = "loc",           [DEBUG_LOCLISTS] = "loclists",
};

static bool has_locations(size_t section)
{
    return section == DEBUG_LOC || section == DEBUG_LOCLISTS;
}

uint64_t dwarf_stated_bytes(const struct elf_file *file)
{
    if (!file || !elf_file_stated_bytes(file, ".debug_info"))
        return 0;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (has_locations(i))
            continue;
        char name[32];
        snprintf(name, sizeof(name), ".debug_%s", section_names[i]);
        total_bytes += MIN(elf_file_stated_bytes(file, name), UINT64_MAX / DEBUG_SECTION_COUNT / 2);
    }
    return total_bytes;
}

uint64_t dwarf_file_find_sections(struct dwarf_file *file, struct elf_file *elf, bool is_split)
{
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < (is_split ? DEBUG_SPLIT_SECTION_COUNT : DEBUG_SECTION_COUNT); i++) {
        if (has_locations(i) && !file->context->reads_locations)
            continue;
        char name[32];
        snprintf(name, sizeof(name), ".debug_%s%s", section_names[i], is_split ? ".dwo" : "");
        struct elf_section section;
        if (elf_file_section(elf, name, &section))
            file->sections[i] = cursor_of(section.bytes, section.size);
        total_bytes += cursor_left(&file->sections[i]);
    }
    return total_bytes;
}

/* Reads what follows the length. False for a unit that is of no use. */
static bool read_header(struct dwarf_unit *unit, struct cursor *header)
{
    uint8_t type = UNIT_COMPILE;
    uint8_t address_bytes;
    unit->format.version = cursor_u16(header);
    if (unit->format.version >= 5) {
        type = cursor_u8(header);
        address_bytes = cursor_u8(header);
        unit->abbreviations_offset = dwarf_read_offset(header, unit->format.offset_bytes);
    } else {
        unit->abbreviations_offset = dwarf_read_offset(header, unit->format.offset_bytes);
        address_bytes = cursor_u8(header);
    }
    if (type == UNIT_SKELETON || type == UNIT_SPLIT_COMPILE)
        unit->split_id = cursor_u64(header);
    unit->root_offset = unit->end_offset - cursor_left(header);
    if (header->failed || unit->format.version < 2 || unit->format.version > 5 || address_bytes != 8)
        return dwarf_unit_damaged(unit, "or unknown fields in its header");
    return type != UNIT_TYPE && type != UNIT_SPLIT_TYPE;
}

void dwarf_file_list_units(struct dwarf_file *file)
{
    struct cursor info = file->sections[DEBUG_INFO];
    size_t size = cursor_left(&info);
    while (cursor_left(&info) && dwarf_spend(file->context, 1)) {
        struct dwarf_unit unit = {.file = file, .offset = size - cursor_left(&info)};
        struct cursor header = dwarf_read_contribution(&info, &unit.format.offset_bytes);
        unit.end_offset = size - cursor_left(&info);
        if (read_header(&unit, &header) && !DWARF_PUSH(file->context, &file->units, unit))
            return;
    }
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    MAP_EACH(entry, &file->abbreviations)
        dwarf_abbreviations_destroy(entry->value);
    map_deinit(&file->abbreviations);
    vector_deinit(&file->units);
}

struct dwarf_unit *dwarf_file_unit_at(const struct dwarf_file *file, uint64_t offset)
{
    for (size_t low = 0, high = file->units.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct dwarf_unit *unit = &file->units.items[middle];
        if (offset < unit->offset)
            high = middle;
        else if (offset >= unit->end_offset)
            low = middle + 1;
        else
            return unit;
    }
    return NULL;
}

static void inherit_bases(struct dwarf_unit *unit, const struct dwarf_unit *skeleton)
{
    unit->base_address = skeleton->base_address;
    unit->addresses_base = skeleton->addresses_base;
    unit->split_ranges_base = skeleton->split_ranges_base;
    if (unit->format.version >= 5) {
        /* Its tables begin right after the headers of their sections. */
        unit->strings_base = unit->format.offset_bytes == 8 ? 16 : 8;
        unit->range_lists_base = unit->strings_base + 4;
    }
}

bool dwarf_unit_open(struct dwarf_unit *unit)
{
    if (unit->progress != DWARF_UNREAD)
        return unit->progress == DWARF_READ;
    unit->progress = DWARF_UNREADABLE;
    unit->abbreviations = dwarf_abbreviations_get(unit);
    struct dwarf_entry root;
    if (!unit->abbreviations || !dwarf_entry_at(unit, unit->root_offset, &root))
        return false;

    if (root.fields[FIELD_SPLIT_ID].form)
        unit->split_id = root.fields[FIELD_SPLIT_ID].number;
    if (unit->file->skeleton) {
        inherit_bases(unit, unit->file->skeleton);
    } else {
        unit->addresses_base = root.fields[FIELD_ADDRESSES_BASE].number;
        unit->strings_base = root.fields[FIELD_STRINGS_BASE].number;
        unit->range_lists_base = root.fields[FIELD_RANGE_LISTS_BASE].number;
        unit->split_ranges_base = root.fields[FIELD_SPLIT_RANGES_BASE].number;
        unit->base_address = dwarf_value_address(unit, root.fields[FIELD_LOW_PC]);
    }
    unit->progress = DWARF_READ;
    return true;
}
