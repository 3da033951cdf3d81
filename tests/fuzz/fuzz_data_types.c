/* The input is a whole ELF file. Each instruction is asked for its field, without a data address and with one. */
#include "analysis/data_finder.h"
#include "fuzz.h"

enum {
    MAX_CODE_BYTES = 2048,
    DATA_DISTANCE = 0x2000,
};

static void check(struct data_finding finding)
{
    REQUIRE(finding.miss < MISS_COUNT);
    if (finding.miss)
        return;
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct data_field field;
    REQUIRE(data_field_find(finding.reach, finding.bytes, &field, &name) == MISS_NONE);
    REQUIRE(field.root == finding.field.root && field.offset == finding.field.offset);
    data_type_append_name(field.root, &name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct debug_search search;
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    CLEANUP(data_finder_deinit) struct data_finder finder = {0};
    struct elf_section text;
    if (!succeeds(elf_file_from_memory(bytes, size, "input", &file)) || !data_machine_of(file) ||
        !elf_file_section(file, ".text", &text))
        return 0;
    REQUIRE(succeeds(cfi_create(file, NULL, &cfi)));
    REQUIRE(succeeds(data_finder_init(&finder, file, NULL, cfi, (struct dwarf_places){&search, "input", -1})));
    for (uint64_t offset = 0; offset < MIN(text.size, MAX_CODE_BYTES); offset++) {
        uint64_t elf_vaddr = text.elf_vaddr + offset;
        struct profile_access access = {elf_vaddr + DATA_DISTANCE + offset, elf_vaddr,
                                        .flags = ACCESS_HAS_ADDRESS | ACCESS_IS_EXACT};
        check(data_finder_find(&finder, elf_vaddr, &(struct profile_access){0}));
        check(data_finder_find(&finder, elf_vaddr, &access));
    }
    return 0;
}
