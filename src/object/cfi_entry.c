/* The entries of a frame section: DWARF 5 section 6.4.1, and the Linux Standard Base's "Exception Frames". */
#include "object/cfi_entry.h"

enum {
    MAX_AUGMENTATION_LENGTH = 16
};

struct entry {
    struct cursor body; /* after the id */
    bool is_cie;
    uint64_t cie_offset;
};

static uint64_t read_format(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_NATIVE:
    case POINTER_SIGNED:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_u64(cursor);
    case POINTER_ULEB:
        return cursor_uleb(cursor);
    case POINTER_SLEB:
        return (uint64_t)cursor_sleb(cursor);
    case POINTER_U16:
        return cursor_u16(cursor);
    case POINTER_S16:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case POINTER_U32:
        return cursor_u32(cursor);
    case POINTER_S32:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(struct cursor *cursor, const struct elf_section *section, uint8_t encoding,
                          uint64_t data_elf_vaddr)
{
    if (cursor->failed)
        return 0;
    uint64_t here = section->elf_vaddr + (uint64_t)(cursor->at - section->bytes);
    switch (encoding & ~POINTER_FORMAT_MASK) {
    case 0:
    case POINTER_FROM_TEXT: /* 64-bit ABIs have no text base */
        return read_format(cursor, encoding);
    case POINTER_FROM_HERE:
        return here + read_format(cursor, encoding);
    case POINTER_FROM_DATA:
        return data_elf_vaddr + read_format(cursor, encoding);
    case POINTER_ALIGNED:
        cursor_bytes(cursor, -here % sizeof(uint64_t));
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* The bytes that the length at `offset` counts. */
static struct cursor entry_bytes(const struct cfi_frames *frames, uint64_t offset, bool *is_wide_ret)
{
    struct cursor cursor = cursor_of(frames->section.bytes, frames->section.size);
    cursor_bytes(&cursor, offset);
    uint64_t length = cursor_u32(&cursor);
    *is_wide_ret = length == UINT32_MAX;
    if (*is_wide_ret)
        length = cursor_u64(&cursor);
    return cursor_split(&cursor, length);
}

size_t cfi_entry_next(const struct cfi_frames *frames, size_t offset)
{
    bool is_wide;
    struct cursor body = entry_bytes(frames, offset, &is_wide);
    return body.failed ? 0 : (size_t)(body.end - frames->section.bytes);
}

static bool read_entry(const struct cfi_frames *frames, uint64_t offset, struct entry *ret)
{
    bool is_wide;
    ret->body = entry_bytes(frames, offset, &is_wide);
    if (ret->body.failed)
        return false;

    if (frames->is_debug_frame) {
        ret->cie_offset = is_wide ? cursor_u64(&ret->body) : cursor_u32(&ret->body);
        ret->is_cie = ret->cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
    } else {
        /* Here the id has four bytes whatever the length has, and counts back from itself. */
        uint64_t here = (uint64_t)(ret->body.at - frames->section.bytes);
        ret->cie_offset = here - cursor_u32(&ret->body);
        ret->is_cie = ret->cie_offset == here;
    }
    return !ret->body.failed;
}

static void skip_personality(struct cursor *data, const struct elf_section *section)
{
    uint8_t encoding = cursor_u8(data);
    if (encoding == POINTER_OMITTED)
        return;
    if ((encoding & POINTER_ORIGIN_MASK) == POINTER_ALIGNED)
        cfi_read_pointer(data, section, POINTER_ALIGNED, 0);
    else
        read_format(data, encoding);
}

/* `letters` is the augmentation string after its 'z'. */
static bool read_augmentation(const char *letters, struct cursor data, struct cfi_fde *fde)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            skip_personality(&data, fde->section);
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G')
            /* Its data has an unknown size, which matters only if something that we need comes after it. */
            return !data.failed && !strpbrk(letters, "RS");
    }
    return !data.failed;
}

static bool read_cie(struct cursor body, struct cfi_fde *fde, bool *has_data_ret)
{
    uint8_t version = cursor_u8(&body);
    char augmentation[MAX_AUGMENTATION_LENGTH + 1] = "";
    for (size_t length = 0; (augmentation[length] = (char)cursor_u8(&body)); length++)
        if (length == MAX_AUGMENTATION_LENGTH)
            return false;
    if (version != 1 && version != 3 && version != 4)
        return false;

    const char *letters = augmentation;
    if (!strncmp(letters, "eh", 2)) {
        cursor_u64(&body);
        letters += 2;
    }
    if (version == 4) {
        uint8_t address_bytes = cursor_u8(&body), segment_bytes = cursor_u8(&body);
        if (address_bytes != sizeof(uint64_t) || segment_bytes)
            return false;
    }
    fde->code_alignment = cursor_uleb(&body);
    fde->data_alignment = cursor_sleb(&body);
    uint64_t return_column = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
    fde->return_column = (uint8_t)return_column;

    *has_data_ret = *letters == 'z';
    if (*has_data_ret) {
        if (!read_augmentation(letters + 1, cursor_split(&body, cursor_uleb(&body)), fde))
            return false;
    } else if (!strcmp(letters, "S")) {
        fde->is_signal_frame = true;
    } else if (*letters) {
        return false;
    }
    fde->initial_instructions = body;
    return !body.failed && return_column < (uint64_t)ISA_REGISTER_COUNT(fde->isa);
}

enum cfi_status cfi_entry_parse(const struct cfi_frames *frames, uint64_t offset, struct cfi_fde *ret)
{
    struct entry entry, cie;
    if (!read_entry(frames, offset, &entry))
        return CFI_DAMAGED;
    if (entry.is_cie)
        return CFI_ABSENT;

    bool has_data;
    *ret = (struct cfi_fde){
        .section = &frames->section, .isa = frames->isa, .is_from_debug_frame = frames->is_debug_frame};
    if (!read_entry(frames, entry.cie_offset, &cie) || !cie.is_cie || !read_cie(cie.body, ret, &has_data))
        return CFI_DAMAGED;

    ret->start = cfi_read_pointer(&entry.body, &frames->section, ret->pointer_encoding, 0);
    ret->end = ret->start + read_format(&entry.body, ret->pointer_encoding);
    if (has_data)
        cursor_bytes(&entry.body, cursor_uleb(&entry.body));
    ret->instructions = entry.body;
    if (ret->start == UINT64_MAX) /* how some linkers mark the FDE of a function that they discarded */
        return CFI_ABSENT;
    return entry.body.failed || ret->end < ret->start ? CFI_DAMAGED : CFI_FOUND;
}
