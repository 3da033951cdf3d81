#include "object/dwarf_codes.h"
#include "object/dwarf_entry.h"

static void read_block(struct cursor *cursor, uint64_t size, struct dwarf_value *ret)
{
    ret->string = (const char *)cursor_bytes(cursor, size);
    ret->number = ret->string ? size : 0;
}

void dwarf_value_read_varying(struct cursor *cursor, uint64_t form, struct dwarf_format format, struct dwarf_value *ret)
{
    if (form == FORM_INDIRECT) {
        form = cursor_uleb(cursor);
        uint16_t size = dwarf_form_bytes(form, format);
        if (size != DWARF_SIZE_VARIES) {
            *ret = (struct dwarf_value){dwarf_read_fixed(cursor, size), .form = (uint16_t)form};
            return;
        }
    }
    *ret = (struct dwarf_value){.form = (uint16_t)form};
    switch (form) {
    case FORM_UDATA:
    case FORM_REF_UDATA:
    case FORM_STRX:
    case FORM_ADDRX:
    case FORM_LOCLISTX:
    case FORM_RNGLISTX:
    case FORM_GNU_ADDR_INDEX:
    case FORM_GNU_STR_INDEX:
        ret->number = cursor_uleb(cursor);
        break;
    case FORM_SDATA:
        ret->number = (uint64_t)cursor_sleb(cursor);
        break;
    case FORM_STRING: {
        struct text text = cursor_string(cursor);
        ret->string = text.bytes;
        ret->number = text.length;
        break;
    }
    case FORM_BLOCK1:
        read_block(cursor, cursor_u8(cursor), ret);
        break;
    case FORM_BLOCK2:
        read_block(cursor, cursor_u16(cursor), ret);
        break;
    case FORM_BLOCK4:
        read_block(cursor, cursor_u32(cursor), ret);
        break;
    case FORM_BLOCK:
    case FORM_EXPRLOC:
        read_block(cursor, cursor_uleb(cursor), ret);
        break;
    default:
        cursor_fail(cursor);
    }
}

static struct text string_at(const struct dwarf_unit *unit, struct cursor cursor)
{
    if (!cursor_left(&cursor)) {
        dwarf_unit_damaged(unit, "strings");
        return text_of("");
    }
    const char *bytes = (const char *)cursor.at;
    return (struct text){bytes, strnlen(bytes, MIN(cursor_left(&cursor), DWARF_STRING_LIMIT_BYTES))};
}

static struct text indexed_string(const struct dwarf_unit *unit, uint64_t index)
{
    struct cursor offsets = dwarf_section_at(unit->file, DEBUG_STR_OFFSETS, unit->strings_base);
    cursor_bytes(&offsets, index * unit->format.offset_bytes);
    uint64_t offset = dwarf_read_offset(&offsets, unit->format.offset_bytes);
    return string_at(unit, offsets.failed ? offsets : dwarf_section_at(unit->file, DEBUG_STR, offset));
}

struct text dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf_file *file = unit->file;
    switch (value.form) {
    case FORM_STRING:
        return (struct text){value.string, MIN(value.number, DWARF_STRING_LIMIT_BYTES)};
    case FORM_STRP:
        return string_at(unit, dwarf_section_at(file, DEBUG_STR, value.number));
    case FORM_LINE_STRP:
        return string_at(unit, dwarf_section_at(file, DEBUG_LINE_STR, value.number));
    case FORM_STRP_SUP:
    case FORM_GNU_STRP_ALT:
        if (file->shared)
            return string_at(unit, dwarf_section_at(file->shared, DEBUG_STR, value.number));
        dwarf_fail(file->context, "its DWARF refers to a supplementary file, which was not read");
        return text_of("");
    case FORM_STRX:
    case FORM_STRX1 ... FORM_STRX4:
    case FORM_GNU_STR_INDEX:
        return indexed_string(unit, value.number);
    default:
        return text_of("");
    }
}

uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    struct cursor addresses = dwarf_section_at(unit->file, DEBUG_ADDR, unit->addresses_base);
    cursor_bytes(&addresses, index * sizeof(uint64_t));
    uint64_t address = cursor_u64(&addresses);
    if (addresses.failed)
        dwarf_unit_damaged(unit, "addresses");
    return address;
}

bool dwarf_value_is_address(struct dwarf_value value)
{
    return value.form == FORM_ADDR || value.form == FORM_ADDRX || value.form == FORM_GNU_ADDR_INDEX ||
           (value.form >= FORM_ADDRX1 && value.form <= FORM_ADDRX4);
}

uint64_t dwarf_value_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
    if (!dwarf_value_is_address(value))
        return 0;
    return value.form == FORM_ADDR ? value.number : dwarf_indexed_address(unit, value.number);
}

struct dwarf_unit *dwarf_value_follow(struct dwarf_unit *unit, struct dwarf_value value, uint64_t *offset_ret)
{
    const struct dwarf_file *file = unit->file;
    struct dwarf_unit *target = NULL;
    *offset_ret = value.number;
    switch (value.form) {
    case FORM_REF1 ... FORM_REF_UDATA:
        *offset_ret += unit->offset;
        target = unit;
        break;
    case FORM_REF_ADDR:
        target = dwarf_file_unit_at(file, value.number);
        break;
    case FORM_REF_SUP4:
    case FORM_REF_SUP8:
    case FORM_GNU_REF_ALT:
        if (file->shared)
            target = dwarf_file_unit_at(file->shared, value.number);
        else
            dwarf_fail(file->context, "its DWARF refers to a supplementary file, which was not read");
        break;
    default:
        break;
    }
    if (target && *offset_ret >= target->root_offset && *offset_ret < target->end_offset)
        return dwarf_unit_open(target) ? target : NULL;
    dwarf_unit_damaged(unit, "references");
    return NULL;
}
