/* The entries of .debug_info: their abbreviations, and what their values lead to. */
#pragma once

#include "object/dwarf_form.h"

/* Longer names and paths are cut. */
#define DWARF_STRING_LIMIT_BYTES (16 * KIB)

/* These give an empty text, or 0, for a value that is absent, of another class or damaged. */
struct text dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value);
uint64_t dwarf_value_address(const struct dwarf_unit *unit, struct dwarf_value value);
uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index);

bool dwarf_value_is_address(struct dwarf_value value);

/* The open unit that a reference leads into, or NULL, and the entry's offset in that unit's .debug_info. */
struct dwarf_unit *dwarf_value_follow(struct dwarf_unit *unit, struct dwarf_value value, uint64_t *offset_ret);

/*
 * Most entries are only passed over, and most attributes have a fixed size. So an abbreviation keeps the way past its
 * entries: runs of fixed bytes, and between them the forms whose size varies.
 */
struct dwarf_abbreviation {
    uint32_t code;
    uint32_t attributes_offset; /* in .debug_abbrev */
    uint16_t tag;
    bool has_children : 1;
    bool has_code : 1;     /* a low address, or ranges */
    bool is_irregular : 1; /* the way past does not fit below */
    uint8_t runs[3], forms[2];
};

struct dwarf_attribute {
    uint64_t name, form;
    int64_t constant;
};

/* False at the end of an abbreviation. */
static inline bool dwarf_next_attribute(struct cursor *cursor, struct dwarf_attribute *ret)
{
    ret->name = cursor_uleb(cursor);
    ret->form = cursor_uleb(cursor);
    ret->constant = ret->form == FORM_IMPLICIT_CONST ? cursor_sleb(cursor) : 0;
    return ret->name || ret->form;
}

struct dwarf_abbreviations {
    VECTOR(struct dwarf_abbreviation) by_code;
};

/* The unit's table, which its file keeps, or NULL. */
const struct dwarf_abbreviations *dwarf_abbreviations_get(const struct dwarf_unit *unit);
void dwarf_abbreviations_destroy(struct dwarf_abbreviations *table);

/* The attributes that matter here. */
enum dwarf_field {
    FIELD_IGNORED,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_ORIGIN, /* the abstract origin, or the specification */
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_CALL_COLUMN,
    FIELD_DISCRIMINATOR,
    FIELD_DECLARED_LINE,
    FIELD_LANGUAGE,
    FIELD_PRODUCER,
    FIELD_LINES,
    FIELD_DIRECTORY,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_ADDRESSES_BASE,
    FIELD_STRINGS_BASE,
    FIELD_RANGE_LISTS_BASE,
    FIELD_SPLIT_RANGES_BASE,
    FIELD_COUNT,
};

struct dwarf_entry {
    struct dwarf_value fields[FIELD_COUNT];
};

/* For a table whose codes do not count from 1. NULL for an unknown code, which fails the cursor. */
const struct dwarf_abbreviation *dwarf_abbreviation_find(const struct dwarf_unit *unit, struct cursor *cursor,
                                                         uint64_t code);

/* Reads an entry's code. NULL at the end of a list of siblings, and on damage, which fails the cursor. */
static inline const struct dwarf_abbreviation *dwarf_entry_begin(const struct dwarf_unit *unit, struct cursor *cursor)
{
    uint64_t code = cursor_uleb(cursor);
    const struct dwarf_abbreviations *table = unit->abbreviations;
    if (code - 1 < table->by_code.count && table->by_code.items[code - 1].code == code)
        return &table->by_code.items[code - 1];
    return code ? dwarf_abbreviation_find(unit, cursor, code) : NULL;
}

/* Reads the rest of the entry, or skips it if `ret` is NULL. */
MUST_CHECK bool dwarf_entry_finish(const struct dwarf_unit *unit, struct cursor *cursor,
                                   const struct dwarf_abbreviation *abbreviation, struct dwarf_entry *ret);

/* Skips the rest of the entry quickly. Damage fails the cursor. */
static inline void dwarf_entry_skip(const struct dwarf_unit *unit, struct cursor *cursor,
                                    const struct dwarf_abbreviation *abbreviation)
{
    if (abbreviation->is_irregular) {
        if (!dwarf_entry_finish(unit, cursor, abbreviation, NULL))
            cursor_fail(cursor);
        return;
    }
    cursor_bytes(cursor, abbreviation->runs[0]);
    for (size_t i = 0; i < ARRAY_SIZE(abbreviation->forms) && abbreviation->forms[i]; i++) {
        struct dwarf_value ignored;
        dwarf_value_read_varying(cursor, abbreviation->forms[i], unit->format, &ignored);
        cursor_bytes(cursor, abbreviation->runs[i + 1]);
    }
}

MUST_CHECK bool dwarf_entry_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *ret);

/* Adds a span with `value` for each range of the entry's code. */
MUST_CHECK bool dwarf_entry_add_spans(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t value,
                                      struct spans *spans);

/* Adds a span, unless it is empty or its code was discarded. */
MUST_CHECK bool dwarf_add_span(struct dwarf_context *context, struct spans *spans, struct span span);
