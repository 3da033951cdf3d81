/* The forms in which values are stored. Inline, since indexing a unit is little else than reading them. */
#pragma once

#include "object/dwarf_codes.h"
#include "object/dwarf_unit.h"

/* The size of a form that depends on its contents. */
#define DWARF_SIZE_VARIES UINT16_MAX

struct dwarf_value {
    uint64_t number;    /* for a block, or a string that is stored in place, its length */
    const char *string; /* for those forms only */
    uint16_t form;      /* 0 if the attribute is absent */
};

static inline uint16_t dwarf_form_bytes(uint64_t form, struct dwarf_format format)
{
    switch (form) {
    case FORM_FLAG_PRESENT:
    case FORM_IMPLICIT_CONST:
        return 0;
    case FORM_DATA1:
    case FORM_FLAG:
    case FORM_REF1:
    case FORM_STRX1:
    case FORM_ADDRX1:
        return 1;
    case FORM_DATA2:
    case FORM_REF2:
    case FORM_STRX2:
    case FORM_ADDRX2:
        return 2;
    case FORM_STRX3:
    case FORM_ADDRX3:
        return 3;
    case FORM_DATA4:
    case FORM_REF4:
    case FORM_REF_SUP4:
    case FORM_STRX4:
    case FORM_ADDRX4:
        return 4;
    case FORM_ADDR:
    case FORM_DATA8:
    case FORM_REF8:
    case FORM_REF_SIG8:
    case FORM_REF_SUP8:
        return 8;
    case FORM_DATA16:
        return 16;
    case FORM_REF_ADDR:
        return format.version == 2 ? 8 : format.offset_bytes;
    case FORM_STRP:
    case FORM_LINE_STRP:
    case FORM_STRP_SUP:
    case FORM_SEC_OFFSET:
    case FORM_GNU_REF_ALT:
    case FORM_GNU_STRP_ALT:
        return format.offset_bytes;
    default:
        return DWARF_SIZE_VARIES;
    }
}

/* Of more than eight bytes, the first eight. */
static inline uint64_t dwarf_read_fixed(struct cursor *cursor, size_t size)
{
    uint64_t number = 0;
    if (size < sizeof(number) && cursor_left(cursor) >= sizeof(number)) {
        memcpy(&number, cursor->at, sizeof(number));
        cursor->at += size;
        return number & (((uint64_t)1 << 8 * size) - 1);
    }
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(&number, bytes, MIN(size, sizeof(number)));
    return number;
}

void dwarf_value_read_varying(struct cursor *cursor, uint64_t form, struct dwarf_format format,
                              struct dwarf_value *ret);

/* An unknown form fails the cursor. */
static inline void dwarf_value_read(struct cursor *cursor, uint64_t form, struct dwarf_format format,
                                    struct dwarf_value *ret)
{
    uint16_t size = dwarf_form_bytes(form, format);
    if (size == DWARF_SIZE_VARIES) {
        dwarf_value_read_varying(cursor, form, format, ret);
    } else {
        ret->number = dwarf_read_fixed(cursor, size);
        ret->form = (uint16_t)form;
    }
}
