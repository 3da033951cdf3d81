/* Writing small ELF files. One executable segment maps the whole file at IMAGE_BASE. */
#pragma once

#include <elf.h>

#include "base/buffer.h"
#include "base/vector.h"
#include "object/elf_file.h"

enum {
    IMAGE_BASE = 0x400000,
    IMAGE_TEXT = IMAGE_BASE + 0x200, /* section 1 */
    IMAGE_TEXT_BYTES = 0x200,
};

struct image_symbol {
    const char *name; /* NULL ends a list */
    uint64_t elf_vaddr, size;
    uint8_t type, binding;
    bool undefined;
    bool hidden_version; /* in .dynsym */
};

#define FUNCTION(name, offset, size)                            \
    {                                                           \
        name, IMAGE_TEXT + (offset), size, STT_FUNC, STB_GLOBAL \
    }
#define SYMBOLS(...) ((const struct image_symbol[]){__VA_ARGS__, {0}})

struct elf_image {
    struct buffer bytes, section_names;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(Elf64_Shdr) sections;
};

void image_init(struct elf_image *image);
void image_deinit(struct elf_image *image);

#define IMAGE(name)                              \
    CLEANUP(image_deinit) struct elf_image name; \
    image_init(&(name))

/* The header that is returned may be changed until the next section is added. */
Elf64_Shdr *image_add_section(struct elf_image *image, const char *name, uint32_t type, const void *bytes, size_t size);

/* `type` is ELFCOMPRESS_ZLIB, or 2 for zstd. */
Elf64_Shdr *image_add_compressed(struct elf_image *image, const char *name, uint32_t type, const void *bytes,
                                 size_t size);

/* `id` is four bytes. */
void image_add_build_id(struct elf_image *image, const char *id, bool with_segment);
void image_add_symtab(struct elf_image *image, const struct image_symbol *symbols);

/* `hash_tag` is DT_HASH or DT_GNU_HASH. */
void image_add_dynsym(struct elf_image *image, const struct image_symbol *symbols, int64_t hash_tag);

/* An .eh_frame with an FDE for each pair of an offset in the text and a size. A size of 0 ends the list. */
void image_add_fdes(struct elf_image *image, const uint32_t *ranges);

/* Writes the headers. What is returned is the image's own, to be damaged at will. */
Elf64_Ehdr *image_finish(struct elf_image *image);

/* Opens a finished image. */
struct elf_file *image_open(const struct elf_image *image);
