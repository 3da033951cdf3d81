#include "object/dwarf_entry.h"

#include "object/dwarf_codes.h"

static int compare_codes(const void *a, const void *b)
{
    return COMPARE(((const struct dwarf_abbreviation *)a)->code, ((const struct dwarf_abbreviation *)b)->code);
}

static void read_attributes(struct cursor *cursor, struct dwarf_format format, struct dwarf_abbreviation *abbreviation)
{
    size_t run = 0;
    bool has_code = false, is_irregular = false;
    for (struct dwarf_attribute attribute; dwarf_next_attribute(cursor, &attribute);) {
        has_code |= attribute.name == ATTRIBUTE_LOW_PC || attribute.name == ATTRIBUTE_RANGES;
        uint16_t size = dwarf_form_bytes(attribute.form, format);
        if (size != DWARF_SIZE_VARIES)
            is_irregular |= __builtin_add_overflow(abbreviation->runs[run], size, &abbreviation->runs[run]);
        else if (run < ARRAY_SIZE(abbreviation->forms) && attribute.form && attribute.form <= UINT8_MAX)
            abbreviation->forms[run++] = (uint8_t)attribute.form;
        else
            is_irregular = true;
    }
    abbreviation->has_code = has_code;
    abbreviation->is_irregular = is_irregular;
}

static bool read_abbreviations(const struct dwarf_unit *unit, struct dwarf_abbreviations *table)
{
    struct dwarf_context *context = unit->file->context;
    struct cursor cursor = dwarf_section_at(unit->file, DEBUG_ABBREV, unit->abbreviations_offset);
    bool in_order = true;
    for (uint64_t code; context->work_left && (code = cursor_uleb(&cursor));) {
        const uint8_t *start = cursor.at;
        struct dwarf_abbreviation abbreviation = {.code = (uint32_t)code, .tag = (uint16_t)cursor_uleb(&cursor)};
        abbreviation.has_children = cursor_u8(&cursor);
        size_t offset = (size_t)(cursor.at - unit->file->sections[DEBUG_ABBREV].at);
        abbreviation.attributes_offset = (uint32_t)offset;
        read_attributes(&cursor, unit->format, &abbreviation);
        if (code > UINT32_MAX || offset > UINT32_MAX)
            cursor_fail(&cursor);
        if (!dwarf_spend(context, (size_t)(cursor.at - start)) || !DWARF_PUSH(context, &table->by_code, abbreviation))
            return false;
        in_order &= code == table->by_code.count;
    }
    if (!in_order)
        VECTOR_SORT(&table->by_code, compare_codes);
    DWARF_TRIM(&table->by_code);
    return !cursor.failed || dwarf_unit_damaged(unit, "abbreviations");
}

void dwarf_abbreviations_destroy(struct dwarf_abbreviations *table)
{
    vector_deinit(&table->by_code);
    free(table);
}
DEFINE_CLEANUP(struct dwarf_abbreviations, dwarf_abbreviations_destroy)

const struct dwarf_abbreviations *dwarf_abbreviations_get(const struct dwarf_unit *unit)
{
    /* Units share a table only if they agree on the sizes of forms. */
    struct dwarf_file *file = unit->file;
    uint64_t key = unit->abbreviations_offset * 4 + (unit->format.version == 2 ? 2 : 0) + unit->format.offset_bytes / 8;
    const struct dwarf_abbreviations *known = map_get(&file->abbreviations, key);
    if (known)
        return known;
    CLEANUP(dwarf_abbreviations_destroy_pointer) struct dwarf_abbreviations *table = calloc(1, sizeof(*table));
    if (!table) {
        dwarf_fail(file->context, "there is not enough memory for its DWARF");
        return NULL;
    }
    if (!read_abbreviations(unit, table) || !dwarf_allocated(file->context, map_put(&file->abbreviations, key, table)))
        return NULL;
    return TAKE(table);
}

const struct dwarf_abbreviation *dwarf_abbreviation_find(const struct dwarf_unit *unit, struct cursor *cursor,
                                                         uint64_t code)
{
    const struct dwarf_abbreviation *items = unit->abbreviations->by_code.items;
    size_t count = unit->abbreviations->by_code.count;
    struct dwarf_abbreviation key = {.code = (uint32_t)code};
    const struct dwarf_abbreviation *found =
        count && code <= UINT32_MAX ? bsearch(&key, items, count, sizeof(key), compare_codes) : NULL;
    if (!found)
        cursor_fail(cursor);
    return found;
}

static enum dwarf_field field_of(uint64_t attribute)
{
    switch (attribute) {
    case ATTRIBUTE_NAME:
        return FIELD_NAME;
    case ATTRIBUTE_LINKAGE_NAME:
    case ATTRIBUTE_MIPS_LINKAGE_NAME:
        return FIELD_LINKAGE_NAME;
    case ATTRIBUTE_ABSTRACT_ORIGIN:
    case ATTRIBUTE_SPECIFICATION:
        return FIELD_ORIGIN;
    case ATTRIBUTE_LOW_PC:
        return FIELD_LOW_PC;
    case ATTRIBUTE_HIGH_PC:
        return FIELD_HIGH_PC;
    case ATTRIBUTE_RANGES:
        return FIELD_RANGES;
    case ATTRIBUTE_CALL_FILE:
        return FIELD_CALL_FILE;
    case ATTRIBUTE_CALL_LINE:
        return FIELD_CALL_LINE;
    case ATTRIBUTE_CALL_COLUMN:
        return FIELD_CALL_COLUMN;
    case ATTRIBUTE_GNU_DISCRIMINATOR:
        return FIELD_DISCRIMINATOR;
    case ATTRIBUTE_DECL_LINE:
        return FIELD_DECLARED_LINE;
    case ATTRIBUTE_LANGUAGE:
        return FIELD_LANGUAGE;
    case ATTRIBUTE_PRODUCER:
        return FIELD_PRODUCER;
    case ATTRIBUTE_STMT_LIST:
        return FIELD_LINES;
    case ATTRIBUTE_COMP_DIR:
        return FIELD_DIRECTORY;
    case ATTRIBUTE_DWO_NAME:
    case ATTRIBUTE_GNU_DWO_NAME:
        return FIELD_SPLIT_NAME;
    case ATTRIBUTE_GNU_DWO_ID:
        return FIELD_SPLIT_ID;
    case ATTRIBUTE_ADDR_BASE:
    case ATTRIBUTE_GNU_ADDR_BASE:
        return FIELD_ADDRESSES_BASE;
    case ATTRIBUTE_STR_OFFSETS_BASE:
        return FIELD_STRINGS_BASE;
    case ATTRIBUTE_RNGLISTS_BASE:
        return FIELD_RANGE_LISTS_BASE;
    case ATTRIBUTE_GNU_RANGES_BASE:
        return FIELD_SPLIT_RANGES_BASE;
    default:
        return FIELD_IGNORED;
    }
}

/* Unrolled, since `rep stos` takes as long to start as the entry does to read. */
static void clear_entry(struct dwarf_entry *entry)
{
#pragma GCC unroll 32
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        entry->fields[i].number = 0;
        entry->fields[i].form = 0;
    }
}

bool dwarf_entry_finish(const struct dwarf_unit *unit, struct cursor *cursor,
                        const struct dwarf_abbreviation *abbreviation, struct dwarf_entry *ret)
{
    struct dwarf_value ignored;
    if (ret)
        clear_entry(ret);
    if (!dwarf_spend(unit->file->context, 1))
        return false;
    struct cursor attributes = dwarf_section_at(unit->file, DEBUG_ABBREV, abbreviation->attributes_offset);
    size_t work = cursor_left(cursor);
    for (struct dwarf_attribute attribute; dwarf_next_attribute(&attributes, &attribute); work++) {
        struct dwarf_value *value = ret ? &ret->fields[field_of(attribute.name)] : &ignored;
        dwarf_value_read(cursor, attribute.form, unit->format, value);
        if (attribute.form == FORM_IMPLICIT_CONST)
            value->number = (uint64_t)attribute.constant;
    }
    return dwarf_spend(unit->file->context, work - cursor_left(cursor)) &&
           (!cursor->failed || dwarf_unit_damaged(unit, "entries"));
}

bool dwarf_entry_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *ret)
{
    struct cursor cursor = dwarf_unit_at(unit, offset);
    const struct dwarf_abbreviation *abbreviation = dwarf_entry_begin(unit, &cursor);
    if (abbreviation)
        return dwarf_entry_finish(unit, &cursor, abbreviation, ret);
    dwarf_unit_damaged(unit, "entries");
    return false;
}
