/* The input is an ELF file, in which an allocator's functions are decoded to find the places for uprobes. */
#include "collect/allocator.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    if (!succeeds(elf_file_from_memory(bytes, size, "input", &file)))
        return 0;
    CLEANUP(allocator_deinit) struct allocator allocator = {0};
    bool is_found = succeeds(allocator_find(file, &(struct debug_search){0}, -1, &allocator));
    REQUIRE(is_found || !allocator.sites.count);

    /* No allocation may be seen before its return can be. */
    bool has_entry = false;
    VECTOR_EACH(site, &allocator.sites) {
        enum site_kind kind = site_kind_of(site->cookie);
        REQUIRE(kind <= SITE_MMAP && (kind >= SITE_FREE || !has_entry));
        has_entry |= kind >= SITE_FREE;
    }
    return 0;
}
