/* The part of elf_file.h that needs only the program headers: where a file's bytes lie once it is loaded. */
#include "base/cursor.h"
#include "object/elf_file.h"

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == type)
            return &segments[i];
    return NULL;
}

static bool is_in_segment(const struct elf_file *file, uint64_t elf_vaddr, uint32_t flag)
{
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & flag) && elf_vaddr >= segment->p_vaddr &&
            elf_vaddr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

bool elf_file_is_code(const struct elf_file *file, uint64_t elf_vaddr)
{
    return is_in_segment(file, elf_vaddr, PF_X);
}

bool elf_file_is_data(const struct elf_file *file, uint64_t elf_vaddr)
{
    return is_in_segment(file, elf_vaddr, PF_W);
}

/*
 * How well a segment explains a mapping of the file's bytes from `start` to `end`; 0 if not at all. lld and mold pack
 * segments in the file without padding, so one page can belong to several, each at its own address, and a mapping of
 * code usually starts in the segment before.
 */
static unsigned fit(const Elf64_Phdr *segment, uint64_t start, uint64_t end)
{
    uint64_t segment_end;
    if (segment->p_type != PT_LOAD || segment->p_filesz == 0 ||
        __builtin_add_overflow(segment->p_offset, segment->p_filesz, &segment_end))
        return 0;
    if (end <= segment->p_offset || start >= segment_end)
        return 0;
    if (start < segment->p_offset && segment->p_offset - start > segment->p_vaddr)
        return 0;

    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t first_page = segment->p_offset / page_bytes, last_page = (segment_end - 1) / page_bytes;
    bool executable = segment->p_flags & PF_X;
    bool holds_start = start / page_bytes >= first_page, holds_end = (end - 1) / page_bytes <= last_page;
    bool exact = start / page_bytes == first_page && (end - 1) / page_bytes == last_page;
    return 1 + (executable ? 8 : 0) + (holds_start ? 4 : 0) + (holds_end ? 2 : 0) + (exact ? 1 : 0);
}

bool elf_file_mapping_vaddr(const struct elf_file *file, uint64_t file_offset, uint64_t size, uint64_t *ret)
{
    uint64_t end;
    if (size == 0 || __builtin_add_overflow(file_offset, size, &end))
        return false;

    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    unsigned best_fit = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned segment_fit = fit(&segments[i], file_offset, end);
        if (segment_fit > best_fit) {
            best_fit = segment_fit;
            *ret = segments[i].p_vaddr - segments[i].p_offset + file_offset;
        }
    }
    return best_fit > 0;
}

bool elf_file_is_library(const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    struct elf_section dynamic;
    if (elf_file_header(file)->e_type != ET_DYN || !segment || !elf_file_bytes_at(file, segment->p_vaddr, &dynamic))
        return false;
    struct cursor entries = cursor_of(dynamic.bytes, dynamic.size);
    for (uint64_t tag; (tag = cursor_u64(&entries)) != DT_NULL;) {
        uint64_t value = cursor_u64(&entries);
        if (tag == DT_DEBUG || (tag == DT_FLAGS_1 && value & DF_1_PIE))
            return false;
    }
    return true;
}
