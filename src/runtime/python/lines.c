#include "runtime/python/lines.h"

enum {
    NO_LINE = 0,
    CODE_UNIT_BYTES = 2,
    RANGE_WITHOUT_LINE = -128,

    /* An entry of a location table begins with a byte that has this bit, a form, and its length in code units - 1. */
    ENTRY_BEGINS = 0x80,
    FORM_ONE_LINE = 10, /* to 12: the line moves by the form's distance from this */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LOCATION = 15,

    VARINT_BITS = 6,
    VARINT_GOES_ON = 1 << VARINT_BITS,
};

/* 3.9: pairs of how far the offset moves, and how far the line then does. */
static int64_t line_in_steps(struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;
    while (cursor_left(&lines->table) >= 2) {
        offset -= cursor_u8(&lines->table);
        if (offset < 0)
            return line;
        line += (int8_t)cursor_u8(&lines->table);
    }
    return lines->is_cut ? NO_LINE : line;
}

/* 3.10: pairs of a range's length, and how far its line is from the last. */
static int64_t line_in_ranges(struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;
    while (cursor_left(&lines->table) >= 2) {
        offset -= cursor_u8(&lines->table);
        int8_t change = (int8_t)cursor_u8(&lines->table);
        line += change == RANGE_WITHOUT_LINE ? 0 : change;
        if (offset < 0)
            return change == RANGE_WITHOUT_LINE ? NO_LINE : line;
    }
    return NO_LINE;
}

static int64_t read_signed_varint(struct cursor *table)
{
    uint64_t value = 0;
    uint8_t byte = VARINT_GOES_ON;
    for (unsigned shift = 0; byte & VARINT_GOES_ON && shift < 32; shift += VARINT_BITS) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte % VARINT_GOES_ON) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11. Columns are skipped, since only the first byte of an entry has its high bit set. */
static int64_t line_in_locations(struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;
    while (cursor_left(&lines->table)) {
        uint8_t byte = cursor_u8(&lines->table), form = byte >> 3 & 0xf;
        if (!(byte & ENTRY_BEGINS))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_signed_varint(&lines->table);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        offset -= ((byte & 7) + 1) * (int64_t)CODE_UNIT_BYTES;
        if (offset < 0)
            return form == FORM_NO_LOCATION || lines->table.failed ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t python_line_at(struct python_lines lines, int32_t instruction)
{
    int64_t line = lines.first_line;
    if (instruction >= 0 && lines.minor >= 11)
        line = line_in_locations(&lines, instruction);
    else if (instruction >= 0 && lines.minor == 10)
        line = line_in_ranges(&lines, (int64_t)instruction * CODE_UNIT_BYTES);
    else if (instruction >= 0)
        line = line_in_steps(&lines, instruction);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : NO_LINE;
}
