/* Location lists, and the simple forms of location expressions. */
#include "object/dwarf_node.h"

#define NUMBERED_REGISTERS 32

static bool skip_operation(struct cursor *expression, uint8_t operation)
{
    return cursor_left(expression) && *expression->at == operation && cursor_bytes(expression, 1);
}

/* Reads a register, or a base and an offset. Anything more is left for the caller to stumble on. */
static bool read_place(const struct dwarf_unit *unit, struct cursor *expression, const struct data_place *frame_base,
                       struct data_place *place)
{
    uint8_t operation = cursor_u8(expression);
    uint64_t offset = 0;
    if (operation >= PLACE_OP_REG0 && operation < PLACE_OP_REG0 + NUMBERED_REGISTERS) {
        place->base = operation - PLACE_OP_REG0;
        place->offset = 0;
        place->is_in_memory = false;
        return true;
    }
    if (operation >= PLACE_OP_BREG0 && operation < PLACE_OP_BREG0 + NUMBERED_REGISTERS) {
        place->base = operation - PLACE_OP_BREG0;
        offset = (uint64_t)cursor_sleb(expression);
    } else if (operation == PLACE_OP_FBREG && frame_base) {
        place->base = frame_base->base;
        offset = (uint64_t)frame_base->offset + (uint64_t)cursor_sleb(expression);
    } else if (operation == PLACE_OP_CALL_FRAME_CFA) {
        place->base = PLACE_BASE_CFA;
    } else if (operation == PLACE_OP_ADDR || operation == PLACE_OP_ADDRX || operation == PLACE_OP_GNU_ADDR_INDEX) {
        place->base = PLACE_BASE_FILE;
        offset =
            operation == PLACE_OP_ADDR ? cursor_u64(expression) : dwarf_indexed_address(unit, cursor_uleb(expression));
        if (!offset)
            return false; /* the linker has discarded it */
    } else {
        return false;
    }
    if (skip_operation(expression, PLACE_OP_PLUS_UCONST))
        offset += cursor_uleb(expression);
    place->offset = (int64_t)offset;
    place->is_in_memory = !skip_operation(expression, PLACE_OP_STACK_VALUE);
    return !expression->failed && offset + DATA_MAX_BYTES < 2 * DATA_MAX_BYTES;
}

size_t dwarf_read_places(const struct dwarf_unit *unit, struct cursor expression, const struct data_place *frame_base,
                         struct data_place model, struct data_place pieces[MAX_PIECES])
{
    size_t count = 0;
    for (size_t turn = 0; turn < MAX_PIECES && cursor_left(&expression); turn++) {
        bool is_absent = *expression.at == PLACE_OP_PIECE;
        if (!is_absent && !read_place(unit, &expression, frame_base, &model))
            break;
        if (cursor_left(&expression) || turn) {
            if (!skip_operation(&expression, PLACE_OP_PIECE))
                break;
            model.piece_bytes = cursor_uleb(&expression);
        }
        if (expression.failed || model.piece_bytes > DATA_MAX_BYTES)
            break;
        if (!is_absent)
            pieces[count++] = model;
        model.piece_offset += model.piece_bytes;
    }
    return count;
}

struct dwarf_list dwarf_list_at(struct dwarf_unit *unit, struct dwarf_value location)
{
    uint64_t offset = location.number;
    struct dwarf_node root;
    if (location.form == FORM_LOCLISTX) {
        if (!dwarf_node_at(unit, unit->root_offset, &root))
            return (struct dwarf_list){unit};
        /* In a split unit both kinds of list begin after headers of one size. */
        uint64_t base = unit->file->skeleton ? unit->range_lists_base : root.fields[NODE_LISTS_BASE].number;
        struct cursor offsets = dwarf_section_at(unit->file, DEBUG_LOCLISTS, base);
        cursor_bytes(&offsets, location.number * unit->format.offset_bytes);
        offset = base + dwarf_read_offset(&offsets, unit->format.offset_bytes);
        if (offsets.failed)
            offset = UINT64_MAX;
    }
    enum dwarf_section section = unit->format.version >= 5 ? DEBUG_LOCLISTS : DEBUG_LOC;
    return (struct dwarf_list){unit, dwarf_section_at(unit->file, section, offset), unit->base_address};
}

enum list_entry {
    ENTRY_END,
    ENTRY_BASE,
    ENTRY_RANGE,
};

/* DWARF 2 to 4 */
static enum list_entry read_pair(struct dwarf_list *list)
{
    uint64_t start = cursor_u64(&list->cursor);
    uint64_t end = cursor_u64(&list->cursor);
    if (start == UINT64_MAX) {
        list->base_address = end;
        return ENTRY_BASE;
    }
    list->start = list->base_address + start;
    list->end = list->base_address + end;
    return start || end ? ENTRY_RANGE : ENTRY_END;
}

/* DWARF 5, and split DWARF 4 */
static enum list_entry read_kind(struct dwarf_list *list)
{
    struct cursor *cursor = &list->cursor;
    switch (cursor_u8(cursor)) {
    case LIST_END:
        return ENTRY_END;
    case LIST_BASE_ADDRESSX:
        list->base_address = dwarf_indexed_address(list->unit, cursor_uleb(cursor));
        return ENTRY_BASE;
    case LIST_BASE_ADDRESS:
        list->base_address = cursor_u64(cursor);
        return ENTRY_BASE;
    case LIST_STARTX_ENDX:
        list->start = dwarf_indexed_address(list->unit, cursor_uleb(cursor));
        list->end = dwarf_indexed_address(list->unit, cursor_uleb(cursor));
        return ENTRY_RANGE;
    case LIST_STARTX_LENGTH:
        list->start = dwarf_indexed_address(list->unit, cursor_uleb(cursor));
        list->end = list->start + (list->unit->format.version >= 5 ? cursor_uleb(cursor) : cursor_u32(cursor));
        return ENTRY_RANGE;
    case LIST_OFFSET_PAIR:
        list->start = list->base_address + cursor_uleb(cursor);
        list->end = list->base_address + cursor_uleb(cursor);
        return ENTRY_RANGE;
    case LIST_DEFAULT:
        list->start = list->end = 0;
        return ENTRY_RANGE;
    case LIST_START_END:
        list->start = cursor_u64(cursor);
        list->end = cursor_u64(cursor);
        return ENTRY_RANGE;
    case LIST_START_LENGTH:
        list->start = cursor_u64(cursor);
        list->end = list->start + cursor_uleb(cursor);
        return ENTRY_RANGE;
    default:
        cursor_fail(cursor);
        return ENTRY_END;
    }
}

bool dwarf_list_next(struct dwarf_list *list)
{
    const struct dwarf_unit *unit = list->unit;
    bool is_new = unit->format.version >= 5;
    while (dwarf_spend(unit->file->context, sizeof(uint64_t))) {
        enum list_entry entry = is_new || unit->file->skeleton ? read_kind(list) : read_pair(list);
        if (entry == ENTRY_RANGE)
            list->expression =
                cursor_split(&list->cursor, is_new ? cursor_uleb(&list->cursor) : cursor_u16(&list->cursor));
        if (list->cursor.failed)
            return dwarf_unit_damaged(unit, "locations");
        if (entry != ENTRY_BASE)
            return entry == ENTRY_RANGE;
    }
    return false;
}
