#include "image.h"

#include "../unit.h"

/* File offsets are also ELF virtual addresses. */

static void put(struct buffer *out, uint64_t value, size_t size)
{
    buffer_append(out, &value, size);
}

/* Padded to five bytes, as assemblers may do. */
static void put_leb(struct buffer *out, int64_t value)
{
    for (int i = 0; i < 5; i++)
        put(out, (uint64_t)(value >> 7 * i & 0x7f) | (i < 4 ? 0x80 : 0), 1);
}

static void pad(struct buffer *out, size_t alignment)
{
    while (out->length % alignment)
        put(out, 0, 1);
}

static void put_pointer(struct buffer *out, uint64_t value, uint8_t encoding)
{
    static const uint8_t sizes[] = {8, 0, 2, 4, 8};
    if (encoding == 0x50)
        pad(out, 8);
    if ((encoding & 0x70) == 0x10)
        value -= out->length;
    if (sizes[encoding & 7])
        put(out, value, sizes[encoding & 7]);
    else
        put_leb(out, (int64_t)value);
}

/* Returns where the entry's body starts. */
static size_t begin_entry(struct buffer *out, const struct image_options *options)
{
    put(out, UINT32_MAX, 4);
    if (options->is_wide)
        put(out, 0, 8);
    return out->length;
}

static void end_entry(struct buffer *out, const struct image_options *options, size_t body)
{
    pad(out, 4);
    size_t length = out->length - body, size = options->is_wide ? 8 : 4;
    memcpy(out->bytes + body - size, &length, size);
}

static size_t id_bytes(const struct image_options *options)
{
    return options->is_wide && options->is_debug_frame ? 8 : 4;
}

static void put_cie(struct buffer *out, const struct image_options *options)
{
    size_t body = begin_entry(out, options);
    put(out, options->is_debug_frame ? UINT64_MAX : 0, id_bytes(options));
    put(out, options->version, 1);
    buffer_append(out, options->augmentation, strlen(options->augmentation) + 1);
    if (options->version == 4)
        put(out, 8, 2);
    buffer_append(out, "\x01\x78\x10", 3); /* code alignment 1, data alignment -8, return column 16 */

    if (options->augmentation[0] == 'z') {
        size_t length_at = out->length;
        put(out, 0, 1);
        for (const char *letter = options->augmentation + 1; *letter; letter++) {
            if (*letter == 'P')
                buffer_append(out, "\x9b\1\2\3\4", 5);
            else if (*letter != 'S')
                put(out, *letter == 'R' ? options->pointer_encoding : 0x1b, 1);
        }
        out->bytes[length_at] = (char)(out->length - length_at - 1);
    }
    buffer_append(out, "\x0c\x07\x08\x90\x01", 5); /* the frame address is rsp + 8, and rip is saved below it */
    end_entry(out, options, body);
}

static void put_fde(struct buffer *out, const struct image_options *options, size_t cie, uint64_t start,
                    struct text program)
{
    size_t body = begin_entry(out, options);
    uint8_t encoding = strchr(options->augmentation, 'R') ? options->pointer_encoding : 0;
    put(out, options->is_debug_frame ? 0 : body - cie, id_bytes(options));
    put_pointer(out, start, encoding);
    put_pointer(out, options->function_bytes, encoding & 0x0f);
    if (strchr(options->augmentation, 'L'))
        buffer_append(out, "\4\x0a\x0b\x0c\x0d", 5);
    else if (options->augmentation[0] == 'z')
        put(out, 0, 1);
    buffer_append(out, program.bytes, program.length);
    end_entry(out, options, body);
}

static void put_header(struct buffer *out, const struct image_options *options, size_t frames, const size_t *fdes,
                       size_t count)
{
    size_t header = out->length;
    buffer_append(out, options->header == HEADER_WITH_TABLE ? "\1\x1b\x03\x3b" : "\1\x1b\xff\xff", 4);
    put_pointer(out, frames, 0x1b);
    if (options->header != HEADER_WITH_TABLE)
        return;
    put(out, count, 4);
    for (size_t i = 0; i < count; i++) {
        put(out, IMAGE_CODE_AT + i * options->function_bytes - header, 4);
        put(out, fdes[i] - header, 4);
    }
}

static void put_elf(struct buffer *out, const struct image_options *options, size_t frames, size_t header)
{
    static const char names[] = "\0.eh_frame\0.debug_frame";
    size_t names_at = out->length;
    buffer_append(out, names, sizeof(names));
    pad(out, 8);
    Elf64_Shdr sections[] = {
        {0},
        {.sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = sizeof(names)},
        {.sh_name = options->is_debug_frame ? 11 : 1,
         .sh_type = SHT_PROGBITS,
         .sh_offset = frames,
         .sh_addr = options->is_debug_frame ? 0 : frames,
         .sh_size = header - frames},
    };
    Elf64_Phdr segments[] = {
        {PT_LOAD, PF_R | PF_X, 0, 0, 0, frames, frames, 4096},
        {PT_LOAD, PF_R, frames, frames, frames, names_at - frames, names_at - frames, 4096},
        {options->header == HEADER_ABSENT ? PT_NULL : PT_GNU_EH_FRAME, PF_R, header, header, header, names_at - header,
         names_at - header, 4},
    };
    Elf64_Ehdr elf = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_entry = options->entry,
        .e_ehsize = sizeof(elf),
        .e_phoff = sizeof(elf),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = ARRAY_SIZE(segments),
    };
    if (!options->has_no_sections) {
        elf.e_shoff = out->length;
        elf.e_shentsize = sizeof(Elf64_Shdr);
        elf.e_shnum = ARRAY_SIZE(sections);
        elf.e_shstrndx = 1;
        buffer_append(out, sections, sizeof(sections));
    }
    memcpy(out->bytes, &elf, sizeof(elf));
    memcpy(out->bytes + sizeof(elf), segments, sizeof(segments));
}

static void fill_in_defaults(struct image_options *options)
{
    options->pointer_encoding ^= IMAGE_USUAL_ENCODING;
    if (!options->version)
        options->version = 1;
    if (!options->augmentation)
        options->augmentation = options->is_debug_frame ? "" : "zR";
    if (!options->function_bytes)
        options->function_bytes = IMAGE_FUNCTION_BYTES;
    if (!options->code_bytes)
        options->code_bytes = 0x1000;
    if (options->is_debug_frame)
        options->header = HEADER_ABSENT;
}

struct image image_make(struct image_options options, const struct text *programs, size_t count)
{
    fill_in_defaults(&options);
    struct image image = {.frames_at = IMAGE_CODE_AT + options.code_bytes};
    struct buffer *out = &image.bytes;
    memset(buffer_extend(out, image.frames_at), 0xcc, image.frames_at);
    if (options.code.length)
        memcpy(out->bytes + IMAGE_CODE_AT, options.code.bytes, options.code.length);

    AUTO_FREE size_t *fdes = calloc(count + 1, sizeof(*fdes));
    put_cie(out, &options);
    for (size_t i = count; i-- > 0;) { /* a section need not be in order */
        fdes[i] = out->length;
        put_fde(out, &options, image.frames_at, IMAGE_CODE_AT + i * options.function_bytes, programs[i]);
    }
    put(out, 0, 4);
    size_t header = out->length;
    put_header(out, &options, image.frames_at, fdes, count);
    put_elf(out, &options, image.frames_at, header);
    assert_true(!out->failed && image_reopen(&image));
    return image;
}

static void close_image(struct image *image)
{
    unwind_module_destroy(TAKE(image->module));
    if (image->file)
        elf_file_close(TAKE(image->file));
}

bool image_reopen(struct image *image)
{
    close_image(image);
    struct error *error = elf_file_from_memory(image->bytes.bytes, image->bytes.length, "image", &image->file);
    if (!error)
        assert_ok(unwind_module_create(image->file, NULL, &image->module));
    error_free(error);
    return image->module;
}

void image_deinit(struct image *image)
{
    close_image(image);
    buffer_deinit(&image->bytes);
}
