/* What the files of the DWARF reader share: files, their units, and the limit on work. Others use "object/dwarf.h". */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "object/dwarf.h"
#include "object/dwarf_spans.h"

/* Work is counted in bytes read and bytes kept. So much is allowed, and so much more for each byte of DWARF. */
#define DWARF_WORK_ALLOWANCE (16 * MIB)
#define DWARF_WORK_RATIO 64

/* One for a reader and all its files. */
struct dwarf_context {
    uint64_t work_left;
    uint64_t code_start; /* a linker moves the ranges of code that it has discarded to below this */
    bool reads_locations;
    char problem[512];
};

/* Keeps the reason, if it is the first. Returns false. */
PRINTF_LIKE(2, 3) bool dwarf_fail(struct dwarf_context *context, const char *format, ...);

/* These return false, with a reason kept, when the limit is reached or an allocation has failed. */
MUST_CHECK static inline bool dwarf_spend(struct dwarf_context *context, uint64_t work)
{
    context->work_left -= MIN(work, context->work_left);
    if (!context->work_left)
        dwarf_fail(context, "its DWARF takes far more work than its size accounts for");
    return context->work_left > 0;
}

MUST_CHECK static inline bool dwarf_allocated(struct dwarf_context *context, bool allocated)
{
    if (!allocated)
        dwarf_fail(context, "there is not enough memory for its DWARF");
    return allocated;
}

#define DWARF_PUSH(context, vector, ...)                           \
    (dwarf_spend(context, sizeof(__typeof__(*(vector)->items))) && \
     dwarf_allocated(context, VECTOR_PUSH(vector, __VA_ARGS__)))

/* Gives back the spare room of a vector that is complete. */
#define DWARF_TRIM(vector)                                                                                  \
    ((vector)->items = dwarf_trim((vector)->items, (vector)->count * sizeof(__typeof__(*(vector)->items))), \
     (vector)->capacity = (vector)->count)
void *dwarf_trim(void *items, size_t size);

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_RNGLISTS,
    DEBUG_LOC, /* these two only with `reads_locations` */
    DEBUG_LOCLISTS,
    DEBUG_RANGES,
    DEBUG_ADDR,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ARANGES,
    DEBUG_SECTION_COUNT,
    DEBUG_SPLIT_SECTION_COUNT = DEBUG_RANGES, /* a split file has only those before this */
};

/* Addresses are always of 8 bytes. */
struct dwarf_format {
    uint16_t version;
    uint8_t offset_bytes;
};

enum dwarf_progress {
    DWARF_UNREAD,
    DWARF_READ,
    DWARF_UNREADABLE
};

struct dwarf_unit {
    struct dwarf_file *file;
    uint64_t offset, root_offset, end_offset; /* in .debug_info */
    uint64_t abbreviations_offset, split_id;
    struct dwarf_format format;
    uint8_t progress;
    bool is_in_aranges;

    /* Known once the unit is open. */
    const struct dwarf_abbreviations *abbreviations;
    uint64_t base_address, addresses_base, strings_base, range_lists_base;
    uint64_t split_ranges_base; /* added to the ranges of a split unit of DWARF 4 */

    struct dwarf_index *index; /* belongs to dwarf.c */
};

struct dwarf_file {
    struct dwarf_context *context;
    struct cursor sections[DEBUG_SECTION_COUNT];
    VECTOR(struct dwarf_unit) units; /* in order, without type units */
    struct map abbreviations;
    struct dwarf_file *shared;         /* what dwz has moved out, or NULL */
    const struct dwarf_unit *skeleton; /* if this is a split file */
};

/* Finds the sections, or those of a split file. Returns their total size. */
uint64_t dwarf_file_find_sections(struct dwarf_file *file, struct elf_file *elf, bool is_split);

/* Allows the work that `size` bytes of DWARF from `elf` account for. Compression earns none. */
static inline void dwarf_allow(struct dwarf_context *context, const struct elf_file *elf, uint64_t size)
{
    context->work_left += DWARF_WORK_RATIO * MIN(size, elf_file_contents(elf).size);
}

/* Reads the headers of the units, as far as they are whole. */
void dwarf_file_list_units(struct dwarf_file *file);
void dwarf_file_deinit(struct dwarf_file *file);

/* The unit that holds this offset in .debug_info, or NULL. */
struct dwarf_unit *dwarf_file_unit_at(const struct dwarf_file *file, uint64_t offset);

/* The reader's own file. */
struct dwarf_file *dwarf_main_file(struct dwarf *dwarf);

/* The open unit that has the entries of one of that file's: itself, or its split unit. NULL if it is unreadable. */
struct dwarf_unit *dwarf_full_unit(struct dwarf *dwarf, struct dwarf_unit *unit);

/* The qualified name of a type or variable, or else its plain one. */
struct text dwarf_declared_name(struct dwarf *dwarf, struct dwarf_unit *unit, uint64_t offset, struct text plain);

/* Makes the unit's entries readable. */
MUST_CHECK bool dwarf_unit_open(struct dwarf_unit *unit);

/* Keeps the reason that this part of the unit is damaged. Returns false. */
bool dwarf_unit_damaged(const struct dwarf_unit *unit, const char *part);

/* Splits off what an initial length covers. */
struct cursor dwarf_read_contribution(struct cursor *section, uint8_t *offset_bytes_ret);

static inline uint64_t dwarf_read_offset(struct cursor *cursor, uint8_t offset_bytes)
{
    return offset_bytes == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* A section from `offset` on. */
static inline struct cursor dwarf_section_at(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset)
{
    struct cursor cursor = file->sections[section];
    cursor_bytes(&cursor, offset);
    return cursor;
}

/* The unit from `offset` in .debug_info on. */
static inline struct cursor dwarf_unit_at(const struct dwarf_unit *unit, uint64_t offset)
{
    struct cursor cursor = dwarf_section_at(unit->file, DEBUG_INFO, offset);
    return cursor_split(&cursor, unit->end_offset - offset);
}
