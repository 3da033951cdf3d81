/* The input is an ELF file: its headers, compressed sections, symbols, PLT and MiniDebugInfo. */
#include "fuzz.h"
#include "object/mini_debug.h"
#include "object/plt.h"

enum {
    MAX_SECTIONS = 48,
    PROBED_BYTES = 256,
    STEP_BYTES = 13,
};

static void probe(const struct symbols *symbols, const struct plt *plt, uint64_t elf_vaddr)
{
    struct symbol symbol;
    if (symbols_find(symbols, elf_vaddr, &symbol) || symbols_find_label(symbols, elf_vaddr, false, &symbol)) {
        REQUIRE(symbol.start_elf_vaddr <= elf_vaddr);
        touch(symbol.name);
    }
    if (plt_find(plt, symbols, elf_vaddr, &symbol))
        touch(symbol.name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    if (!succeeds(elf_file_from_memory(bytes, size, "input", &file)))
        return 0;
    CLEANUP(elf_file_close_pointer) struct elf_file *mini_debug = mini_debug_open(file);
    CLEANUP(symbols_destroy_pointer) struct symbols *symbols = NULL;
    REQUIRE(succeeds(symbols_create(file, mini_debug, &symbols)));
    struct plt plt;
    plt_init(&plt, file);

    size_t count;
    const Elf64_Shdr *headers = elf_file_sections(file, &count);
    for (size_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
        struct elf_section section;
        if (elf_file_section_at(file, i, &section))
            touch((struct text){(const char *)section.bytes, section.size});
        uint64_t elf_vaddr;
        if (elf_file_mapping_vaddr(file, headers[i].sh_offset, headers[i].sh_size, &elf_vaddr) &&
            elf_file_is_code(file, elf_vaddr) && elf_file_bytes_at(file, elf_vaddr, &section))
            touch((struct text){(const char *)section.bytes, section.size});
        for (uint64_t offset = 0; (headers[i].sh_flags & SHF_EXECINSTR) && offset < PROBED_BYTES; offset += STEP_BYTES)
            probe(symbols, &plt, headers[i].sh_addr + offset);
    }
    return 0;
}
