#include "object/dwarf_codes.h"
#include "object/dwarf_entry.h"

bool dwarf_add_span(struct dwarf_context *context, struct spans *spans, struct span span)
{
    if (span.start >= span.end || span.start < context->code_start)
        return dwarf_spend(context, 1);
    return DWARF_PUSH(context, spans, span);
}

/* The base of the ranges that follow in a list. */
struct base {
    uint64_t address;
    bool is_discarded;
};

/* Linkers write 0, -1 or -2 for an address in code that they have discarded. */
static struct base base_at(uint64_t address)
{
    return (struct base){address, address == 0 || address >= UINT64_MAX - 1};
}

static struct span relative_span(struct base base, uint64_t start, uint64_t end)
{
    return base.is_discarded ? (struct span){0} : (struct span){base.address + start, base.address + end};
}

/* DWARF 2 to 4 */
static bool add_pairs(const struct dwarf_unit *unit, uint64_t offset, uint32_t value, struct spans *spans)
{
    offset += unit->file->skeleton ? unit->split_ranges_base : 0;
    struct cursor list = dwarf_section_at(unit->file, DEBUG_RANGES, offset);
    for (struct base base = {unit->base_address};;) {
        uint64_t start = cursor_u64(&list);
        uint64_t end = cursor_u64(&list);
        if (list.failed || (!start && !end))
            return !list.failed || dwarf_unit_damaged(unit, "ranges");
        struct span span = {0};
        if (start == UINT64_MAX)
            base = (struct base){end, end >= UINT64_MAX - 1}; /* Clang returns to absolute addresses with a 0 */
        else
            span = relative_span(base, start, end);
        span.value = value;
        if (!dwarf_add_span(unit->file->context, spans, span))
            return false;
    }
}

/* The span is empty for an entry that only sets the base. */
static struct span read_list_entry(const struct dwarf_unit *unit, struct cursor *list, uint8_t kind, struct base *base)
{
    uint64_t start;
    switch (kind) {
    case RANGE_BASE_ADDRESSX:
        *base = base_at(dwarf_indexed_address(unit, cursor_uleb(list)));
        return (struct span){0};
    case RANGE_BASE_ADDRESS:
        *base = base_at(cursor_u64(list));
        return (struct span){0};
    case RANGE_STARTX_ENDX:
        start = dwarf_indexed_address(unit, cursor_uleb(list));
        return (struct span){start, dwarf_indexed_address(unit, cursor_uleb(list))};
    case RANGE_STARTX_LENGTH:
        start = dwarf_indexed_address(unit, cursor_uleb(list));
        return (struct span){start, start + cursor_uleb(list)};
    case RANGE_OFFSET_PAIR:
        start = cursor_uleb(list);
        return relative_span(*base, start, cursor_uleb(list));
    case RANGE_START_END:
        start = cursor_u64(list);
        return (struct span){start, cursor_u64(list)};
    case RANGE_START_LENGTH:
        start = cursor_u64(list);
        return (struct span){start, start + cursor_uleb(list)};
    default:
        cursor_fail(list);
        return (struct span){0};
    }
}

/* DWARF 5 */
static bool add_list(const struct dwarf_unit *unit, struct dwarf_value ranges, uint32_t value, struct spans *spans)
{
    uint64_t offset = ranges.number;
    if (ranges.form == FORM_RNGLISTX) {
        struct cursor offsets = dwarf_section_at(unit->file, DEBUG_RNGLISTS, unit->range_lists_base);
        cursor_bytes(&offsets, ranges.number * unit->format.offset_bytes);
        offset = unit->range_lists_base + dwarf_read_offset(&offsets, unit->format.offset_bytes);
        if (offsets.failed)
            return dwarf_unit_damaged(unit, "ranges");
    }
    struct cursor list = dwarf_section_at(unit->file, DEBUG_RNGLISTS, offset);
    struct base base = {unit->base_address};
    for (uint8_t kind; (kind = cursor_u8(&list)) != RANGE_END_OF_LIST;) {
        struct span span = read_list_entry(unit, &list, kind, &base);
        span.value = value;
        if (!dwarf_add_span(unit->file->context, spans, span))
            return false;
    }
    return !list.failed || dwarf_unit_damaged(unit, "ranges");
}

bool dwarf_entry_add_spans(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t value,
                           struct spans *spans)
{
    struct dwarf_value ranges = entry->fields[FIELD_RANGES];
    if (ranges.form && unit->format.version >= 5)
        return add_list(unit, ranges, value, spans);
    if (ranges.form)
        return add_pairs(unit, ranges.number, value, spans);

    struct dwarf_value high = entry->fields[FIELD_HIGH_PC];
    uint64_t start = dwarf_value_address(unit, entry->fields[FIELD_LOW_PC]);
    uint64_t end = dwarf_value_is_address(high) ? dwarf_value_address(unit, high) : start + high.number;
    return dwarf_add_span(unit->file->context, spans, (struct span){start, end, value});
}
