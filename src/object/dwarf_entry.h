/* The entries of .debug_info: their abbreviations, the forms of their values, and what the values lead to. */
#pragma once

#include "object/dwarf_unit.h"

/* Longer names and paths are cut. */
#define DWARF_STRING_LIMIT_BYTES (16 * KIB)

/* The size of a form, or of an entry, that depends on its contents. */
#define DWARF_SIZE_VARIES UINT16_MAX

struct dwarf_value {
    uint64_t number; /* for a string that is stored in place, its length */
    const char *string;
    uint16_t form; /* 0 if the attribute is absent */
};

uint16_t dwarf_form_bytes(uint64_t form, struct dwarf_format format);

/* An unknown form fails the cursor. */
struct dwarf_value dwarf_value_read(struct cursor *cursor, uint64_t form, struct dwarf_format format);

/* These give an empty text, or 0, for a value that is absent, of another class or damaged. */
struct text dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value);
uint64_t dwarf_value_address(const struct dwarf_unit *unit, struct dwarf_value value);
uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index);

bool dwarf_value_is_address(struct dwarf_value value);

/* The open unit that a reference leads into, or NULL, and the entry's offset in that unit's .debug_info. */
struct dwarf_unit *dwarf_value_follow(struct dwarf_unit *unit, struct dwarf_value value, uint64_t *offset_ret);

struct dwarf_abbreviation {
    uint32_t code;
    uint32_t attributes_offset; /* in .debug_abbrev */
    uint16_t tag, entry_bytes;
    bool has_children;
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

/* Reads an entry's code. NULL at the end of a list of siblings, and on damage, which fails the cursor. */
const struct dwarf_abbreviation *dwarf_entry_begin(const struct dwarf_unit *unit, struct cursor *cursor);

/* Reads the rest of the entry, or skips it if `ret` is NULL. */
MUST_CHECK bool dwarf_entry_finish(const struct dwarf_unit *unit, struct cursor *cursor,
                                   const struct dwarf_abbreviation *abbreviation, struct dwarf_entry *ret);

MUST_CHECK bool dwarf_entry_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *ret);

/* Adds a span with `value` for each range of the entry's code. */
MUST_CHECK bool dwarf_entry_add_spans(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t value,
                                      struct spans *spans);

/* Adds a span, unless it is empty or its code was discarded. */
MUST_CHECK bool dwarf_add_span(struct dwarf_context *context, struct spans *spans, struct span span);
