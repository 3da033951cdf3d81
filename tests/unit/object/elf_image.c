#include "elf_image.h"

#include <zlib.h>
#include <zstd.h>

#include "../unit.h"

#define APPEND(buffer, type, ...) buffer_append(buffer, &(type){__VA_ARGS__}, sizeof(type))

static void append_zeroes(struct buffer *buffer, size_t size)
{
    while (size--)
        APPEND(buffer, char, 0);
}

static uint32_t append_name(struct buffer *names, const char *name)
{
    uint32_t offset = (uint32_t)names->length;
    buffer_append(names, name, strlen(name) + 1);
    return offset;
}

void image_init(struct elf_image *image)
{
    *image = (struct elf_image){0};
    append_zeroes(&image->bytes, IMAGE_TEXT - IMAGE_BASE);
    assert_true(VECTOR_PUSH(&image->segments, (Elf64_Phdr){PT_LOAD, PF_R | PF_X, .p_vaddr = IMAGE_BASE}));
    assert_true(VECTOR_PUSH(&image->sections, (Elf64_Shdr){.sh_name = append_name(&image->section_names, "")}));
    static const uint8_t text[IMAGE_TEXT_BYTES];
    image_add_section(image, ".text", SHT_PROGBITS, text, sizeof(text))->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
}

void image_deinit(struct elf_image *image)
{
    buffer_deinit(&image->bytes);
    buffer_deinit(&image->section_names);
    vector_deinit(&image->segments);
    vector_deinit(&image->sections);
}

/* Nothing is aligned, so that the reader meets misaligned tables in every test. */
Elf64_Shdr *image_add_section(struct elf_image *image, const char *name, uint32_t type, const void *bytes, size_t size)
{
    Elf64_Shdr section = {
        .sh_name = name[0] ? append_name(&image->section_names, name) : 0,
        .sh_type = type,
        .sh_addr = IMAGE_BASE + image->bytes.length,
        .sh_offset = image->bytes.length,
        .sh_size = size,
    };
    buffer_append(&image->bytes, bytes, size);
    assert_true(VECTOR_PUSH(&image->sections, section));
    return &image->sections.items[image->sections.count - 1];
}

static Elf64_Shdr *add_buffer(struct elf_image *image, const char *name, uint32_t type, struct buffer *contents)
{
    Elf64_Shdr *section = image_add_section(image, name, type, contents->bytes, contents->length);
    buffer_deinit(contents);
    return section;
}

static void add_segment(struct elf_image *image, uint32_t type, const Elf64_Shdr *section)
{
    Elf64_Phdr segment = {type, PF_R, section->sh_offset, section->sh_addr, .p_filesz = section->sh_size};
    assert_true(VECTOR_PUSH(&image->segments, segment));
}

Elf64_Shdr *image_add_compressed(struct elf_image *image, const char *name, uint32_t type, const void *bytes,
                                 size_t size)
{
    struct buffer contents = {0};
    APPEND(&contents, Elf64_Chdr, .ch_type = type, .ch_size = size);
    uLongf stored_size = ZSTD_compressBound(size);
    uint8_t *stored = buffer_extend(&contents, stored_size);
    if (type == ELFCOMPRESS_ZLIB)
        assert_int_equal(compress(stored, &stored_size, bytes, size), Z_OK);
    else
        stored_size = ZSTD_compress(stored, stored_size, bytes, size, 1);
    contents.length = sizeof(Elf64_Chdr) + stored_size;
    Elf64_Shdr *section = add_buffer(image, name, SHT_PROGBITS, &contents);
    section->sh_flags = SHF_COMPRESSED;
    return section;
}

void image_add_build_id(struct elf_image *image, const char *id, bool with_segment)
{
    struct buffer notes = {0};
    APPEND(&notes, Elf64_Nhdr, 3, 1, NT_GNU_BUILD_ID); /* another owner's note of the same type */
    buffer_append(&notes, "Go\0\0x\0\0\0", 8);
    APPEND(&notes, Elf64_Nhdr, 4, 4, NT_GNU_BUILD_ID);
    buffer_append(&notes, "GNU", 4);
    buffer_append(&notes, id, 4);
    Elf64_Shdr *section = add_buffer(image, ".note", SHT_NOTE, &notes);
    if (with_segment)
        add_segment(image, PT_NOTE, section);
}

/* Adds the names and then the symbols, and returns how many those are with the null one. */
static uint32_t add_symbols(struct elf_image *image, const struct image_symbol *symbols, uint32_t type)
{
    struct buffer table = {0}, names = {0};
    APPEND(&table, Elf64_Sym, .st_name = append_name(&names, ""));
    for (const struct image_symbol *symbol = symbols; symbol->name; symbol++)
        APPEND(&table, Elf64_Sym, append_name(&names, symbol->name), ELF64_ST_INFO(symbol->binding, symbol->type),
               .st_shndx = !symbol->undefined, symbol->elf_vaddr, symbol->size);
    uint32_t count = (uint32_t)(table.length / sizeof(Elf64_Sym)), names_index = (uint32_t)image->sections.count;
    add_buffer(image, type == SHT_SYMTAB ? ".strtab" : ".dynstr", SHT_STRTAB, &names);
    add_buffer(image, type == SHT_SYMTAB ? ".symtab" : ".dynsym", type, &table)->sh_link = names_index;
    return count;
}

void image_add_symtab(struct elf_image *image, const struct image_symbol *symbols)
{
    add_symbols(image, symbols, SHT_SYMTAB);
}

/* Three buckets: one with the first symbol, one with all the others, and an empty one. */
static void append_gnu_hash(struct buffer *hash, uint32_t count)
{
    const uint32_t head[] = {3, 1, 1, 0, UINT32_MAX, UINT32_MAX, 1, count > 2 ? 2 : 0, 0};
    buffer_append(hash, head, sizeof(head));
    for (uint32_t i = 1; i < count; i++)
        APPEND(hash, uint32_t, i == 1 || i == count - 1);
}

void image_add_dynsym(struct elf_image *image, const struct image_symbol *symbols, int64_t hash_tag)
{
    uint32_t count = add_symbols(image, symbols, SHT_DYNSYM);
    const Elf64_Shdr *table = &image->sections.items[image->sections.count - 1], *names = table - 1;
    struct buffer dynamic = {0}, hash = {0}, versions = {0};
    APPEND(&dynamic, Elf64_Dyn, DT_SYMTAB, {table->sh_addr});
    APPEND(&dynamic, Elf64_Dyn, DT_STRTAB, {names->sh_addr});
    APPEND(&dynamic, Elf64_Dyn, DT_STRSZ, {names->sh_size});

    for (uint32_t i = 0; i < count; i++)
        APPEND(&versions, Elf64_Versym, i > 0 && symbols[i - 1].hidden_version ? 0x8002 : 2);
    APPEND(&dynamic, Elf64_Dyn, DT_VERSYM, {add_buffer(image, ".gnu.version", SHT_GNU_versym, &versions)->sh_addr});

    if (hash_tag == DT_GNU_HASH)
        append_gnu_hash(&hash, count);
    else
        buffer_append(&hash, (uint32_t[]){1, count}, 2 * sizeof(uint32_t));
    APPEND(&dynamic, Elf64_Dyn, hash_tag, {add_buffer(image, ".hash", SHT_HASH, &hash)->sh_addr});
    APPEND(&dynamic, Elf64_Dyn, DT_NULL);
    add_segment(image, PT_DYNAMIC, add_buffer(image, ".dynamic", SHT_DYNAMIC, &dynamic));
}

void image_add_fdes(struct elf_image *image, const uint32_t *ranges)
{
    /* Version 1, no augmentation, the usual factors, and the frame of a function that has just been called. */
    static const uint8_t cie[] = {16, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1, 0, 0};
    struct buffer frames = {0};
    buffer_append(&frames, cie, sizeof(cie));
    for (; ranges[1]; ranges += 2) {
        APPEND(&frames, uint32_t, 20);
        APPEND(&frames, uint32_t, (uint32_t)frames.length);
        APPEND(&frames, uint64_t, IMAGE_TEXT + ranges[0]);
        APPEND(&frames, uint64_t, ranges[1]);
    }
    APPEND(&frames, uint32_t, 0);
    add_buffer(image, ".eh_frame", SHT_PROGBITS, &frames)->sh_flags = SHF_ALLOC;
}

Elf64_Ehdr *image_finish(struct elf_image *image)
{
    image_add_section(image, "", SHT_STRTAB, image->section_names.bytes, image->section_names.length);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_X86_64,
        .e_phoff = sizeof(header),
        .e_shoff = image->bytes.length,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (uint16_t)image->segments.count,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (uint16_t)image->sections.count,
        .e_shstrndx = (uint16_t)(image->sections.count - 1),
    };
    Elf64_Phdr *load = &image->segments.items[0];
    if (load->p_filesz == 0)
        load->p_filesz = load->p_memsz = image->bytes.length;
    buffer_append(&image->bytes, image->sections.items, image->sections.count * sizeof(Elf64_Shdr));
    assert_false(image->bytes.failed);
    memcpy(image->bytes.bytes + header.e_phoff, image->segments.items, image->segments.count * sizeof(Elf64_Phdr));
    return memcpy(image->bytes.bytes, &header, sizeof(header));
}

struct elf_file *image_open(const struct elf_image *image)
{
    struct elf_file *file;
    assert_ok(elf_file_from_memory(image->bytes.bytes, image->bytes.length, "image", &file));
    return file;
}
