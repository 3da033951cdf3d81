/* What the files of the CFI reader share. Everything else includes "object/cfi.h". */
#pragma once

#include "object/cfi.h"

/* DW_EH_PE_*: a format in the low four bits, and what the value counts from in the next three. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SIGNED = 0x08,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,

    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_TEXT = 0x20,
    POINTER_FROM_DATA = 0x30,
    POINTER_FROM_FUNCTION = 0x40,
    POINTER_ALIGNED = 0x50,
    POINTER_ORIGIN_MASK = 0x70,

    POINTER_INDIRECT = 0x80,
    POINTER_OMITTED = 0xff,
};

/* One of the two kinds of frame section. */
struct cfi_frames {
    struct elf_section section;
    enum isa isa;
    bool is_debug_frame;
};

/* Reads an address at `cursor`, which lies within `section`. Fails the cursor if only a loader could work it out. */
uint64_t cfi_read_pointer(struct cursor *cursor, const struct elf_section *section, uint8_t encoding,
                          uint64_t data_elf_vaddr);

/* The offset of the entry after the one at `offset`, or 0 if there is no whole entry at `offset`. */
size_t cfi_entry_next(const struct cfi_frames *frames, size_t offset);

/* Parses the entry at `offset`. CFI_ABSENT if it is no FDE. */
enum cfi_status cfi_entry_parse(const struct cfi_frames *frames, uint64_t offset, struct cfi_fde *ret);

/* Puts `rows` at the FDE's first row. False on damage. */
bool cfi_rows_begin(const struct cfi_fde *fde, struct cfi_rows *rows);

/* The most instruction bytes that may go into one row, and so bound the time that it takes. */
#define CFI_MAX_ROW_BYTES (4 * KIB)
