#include "record/placing.h"

/* The profile may come from a machine with any of these. */
static const uint64_t page_sizes[] = {4 * KIB, 16 * KIB, 64 * KIB};

static bool is_whole_segment(const struct profile_binary *binary, const Elf64_Phdr *segment, uint64_t page_bytes)
{
    uint64_t pages = (segment->p_vaddr % page_bytes + segment->p_memsz + page_bytes - 1) / page_bytes;
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X && binary->mapped_offset % page_bytes == 0 &&
           binary->mapped_bytes == pages * page_bytes;
}

static bool find_whole_segment(const struct profile_binary *binary, const struct elf_file *file, uint64_t *vaddr_ret)
{
    size_t count;
    const Elf64_Phdr *segments = elf_file_segments(file, &count);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        for (const uint64_t *page = page_sizes; page < page_sizes + ARRAY_SIZE(page_sizes); page++) {
            if (!is_whole_segment(binary, &segments[i], *page))
                continue;
            uint64_t vaddr = segments[i].p_vaddr / *page * *page;
            if (found && vaddr != *vaddr_ret)
                return false;
            *vaddr_ret = vaddr;
            found = true;
        }
    }
    return found;
}

bool placing_find_bias(const struct profile_binary *binary, const struct elf_file *file,
                       const struct elf_file *debug_file, uint64_t *ret)
{
    uint64_t vaddr = 0;
    bool found = file ? elf_file_mapping_vaddr(file, binary->mapped_offset, binary->mapped_bytes, &vaddr)
                      : binary->mapped_bytes && find_whole_segment(binary, debug_file, &vaddr);
    *ret = vaddr - binary->mapped_offset;
    return found;
}
