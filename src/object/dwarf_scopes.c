#include "object/dwarf_scopes.h"

#include "object/dwarf_codes.h"
#include "object/dwarf_entry.h"

/* Compilers make chains of up to four: a call, its abstract instance, that of LTO's early unit, and a declaration. */
#define MAX_ORIGINS 16

uint64_t dwarf_declared_line(struct dwarf_unit *unit, uint64_t offset)
{
    struct dwarf_entry entry;
    for (unsigned count = 0; unit && count <= MAX_ORIGINS && dwarf_entry_at(unit, offset, &entry); count++) {
        uint64_t declared = entry.fields[FIELD_DECLARED_LINE].number;
        if (declared)
            return declared;
        unit = entry.fields[FIELD_ORIGIN].form ? dwarf_value_follow(unit, entry.fields[FIELD_ORIGIN], &offset) : NULL;
    }
    return 0;
}

uint64_t dwarf_lines_from_declaration(struct dwarf_unit *unit, uint64_t offset, uint64_t line)
{
    uint64_t declared = dwarf_declared_line(unit, offset);
    return declared ? MAX(declared, line) - MIN(declared, line) : UINT64_MAX;
}

/*
 * Functions that gold has folded all claim the one code, in another order than their lines do. A later function hides
 * an earlier one, so it loses its spans unless it is declared as near to the code's first line.
 */
static bool drop_if_folded(struct dwarf_scopes *scopes, uint64_t offset, size_t first_span)
{
    if (scopes->spans.count == first_span)
        return true;
    uint64_t start = scopes->spans.items[first_span].start, rival = (uintptr_t)map_get(&scopes->functions, start);
    uint32_t line = rival ? dwarf_lines_opening(scopes->lines, start) : 0;
    if (line && dwarf_lines_from_declaration(scopes->unit, rival, line) <
                    dwarf_lines_from_declaration(scopes->unit, offset, line)) {
        scopes->spans.count = first_span;
        return true;
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return dwarf_allocated(scopes->unit->file->context, map_put(&scopes->functions, start, (void *)(uintptr_t)offset));
}

/* `*current` is the scope around the entry, and becomes the one around its children. */
static bool read_scope(struct dwarf_scopes *scopes, struct cursor *cursor, uint64_t offset,
                       const struct dwarf_abbreviation *abbreviation, uint32_t *current)
{
    const struct dwarf_unit *unit = scopes->unit;
    uint32_t caller = abbreviation->tag == TAG_SUBPROGRAM ? SCOPE_NONE : *current;
    /* A call within a function that has no code is abstract, or was discarded with it. */
    if (caller == SCOPE_NONE && (abbreviation->tag != TAG_SUBPROGRAM || !abbreviation->has_code)) {
        *current = SCOPE_NONE;
        dwarf_entry_skip(unit, cursor, abbreviation);
        return true;
    }
    struct dwarf_entry entry;
    uint32_t number = (uint32_t)scopes->all.count;
    size_t earlier_spans = scopes->spans.count;
    if (number == SCOPE_NONE || !dwarf_entry_finish(unit, cursor, abbreviation, &entry))
        return false;
    if (!dwarf_entry_add_spans(unit, &entry, number, &scopes->spans))
        return false;
    if (caller == SCOPE_NONE && !drop_if_folded(scopes, offset, earlier_spans))
        return false;
    if (caller == SCOPE_NONE && scopes->spans.count == earlier_spans) {
        *current = SCOPE_NONE;
        return true;
    }
    struct dwarf_scope scope = {
        .entry_offset = offset,
        .caller = caller,
        .depth = caller == SCOPE_NONE ? 0 : scopes->all.items[caller].depth + 1,
        .call_file = entry.fields[FIELD_CALL_FILE].form ? (uint32_t)entry.fields[FIELD_CALL_FILE].number : UINT32_MAX,
        .call_line = (uint32_t)entry.fields[FIELD_CALL_LINE].number,
        .call_column = (uint32_t)entry.fields[FIELD_CALL_COLUMN].number,
        .call_discriminator = (uint32_t)entry.fields[FIELD_DISCRIMINATOR].number,
    };
    *current = number;
    return scope.depth < DWARF_MAX_FRAMES && DWARF_PUSH(unit->file->context, &scopes->all, scope);
}

static bool read_scopes(struct dwarf_scopes *scopes)
{
    const struct dwarf_unit *unit = scopes->unit;
    struct cursor cursor = dwarf_unit_at(unit, unit->root_offset);
    if (!dwarf_spend(unit->file->context, cursor_left(&cursor)))
        return false;
    CLEANUP(vector_deinit) VECTOR(uint32_t) around = {0}; /* the scope at each level of the tree */
    do {
        uint64_t offset = unit->end_offset - cursor_left(&cursor);
        const struct dwarf_abbreviation *abbreviation = dwarf_entry_begin(unit, &cursor);
        if (!abbreviation) {
            around.count -= around.count > 0;
            continue;
        }
        uint32_t current = around.count ? around.items[around.count - 1] : SCOPE_NONE;
        if (abbreviation->tag != TAG_SUBPROGRAM && abbreviation->tag != TAG_INLINED_SUBROUTINE)
            dwarf_entry_skip(unit, &cursor, abbreviation);
        else if (!read_scope(scopes, &cursor, offset, abbreviation, &current))
            return false;
        if (abbreviation->has_children && !DWARF_PUSH(unit->file->context, &around, current))
            return false;
    } while (around.count && cursor_left(&cursor));
    return !cursor.failed;
}

void dwarf_scopes_init(struct dwarf_scopes *scopes, struct dwarf_unit *unit, const struct dwarf_lines *lines)
{
    *scopes = (struct dwarf_scopes){.unit = unit, .lines = lines};
    /* A call comes after its caller, so the greatest number at an address is the innermost. */
    if (!read_scopes(scopes) || !dwarf_allocated(unit->file->context, spans_flatten(&scopes->spans))) {
        dwarf_unit_damaged(unit, "entries");
        dwarf_scopes_deinit(scopes);
    }
    map_deinit(&scopes->functions);
    DWARF_TRIM(&scopes->all);
    DWARF_TRIM(&scopes->spans);
}

void dwarf_scopes_deinit(struct dwarf_scopes *scopes)
{
    vector_deinit(&scopes->all);
    vector_deinit(&scopes->spans);
}

static struct text find_name(struct dwarf_unit *unit, uint64_t offset)
{
    struct text name = text_of("");
    struct dwarf_entry entry;
    for (unsigned count = 0; unit && dwarf_entry_at(unit, offset, &entry); count++) {
        struct text linkage_name = dwarf_value_string(unit, entry.fields[FIELD_LINKAGE_NAME]);
        if (linkage_name.length)
            return linkage_name;
        if (!name.length)
            name = dwarf_value_string(unit, entry.fields[FIELD_NAME]);
        if (!entry.fields[FIELD_ORIGIN].form)
            break;
        if (count == MAX_ORIGINS) {
            dwarf_unit_damaged(unit, "references, which go round in a circle");
            break;
        }
        unit = dwarf_value_follow(unit, entry.fields[FIELD_ORIGIN], &offset);
    }
    return name;
}

struct text dwarf_scope_name(const struct dwarf_scopes *scopes, struct dwarf_scope *scope)
{
    if (!scope->name.bytes)
        scope->name = find_name(scopes->unit, scope->entry_offset);
    return scope->name;
}
