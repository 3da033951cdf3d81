/*
 * Each part of the input is a section: its name, a NUL and its bytes. After a part without a name come the sections of
 * a second file, which stands beside the first as its .dwp package, and as other.dwo for split units and for dwz.
 */
#include "../unit/object/elf_image.h"
#include "fuzz.h"
#include "object/dwarf_data.h"

enum {
    CODE_START = 0x1000,
    CODE_BYTES = 0x1000,
    STEP_BYTES = 29,
    FUNCTION_STEP_BYTES = 229,
    MAX_SECTIONS = 16,
    COMPRESS_ZSTD = 2,
};

/* Compressed, each section gets an allocation of its own, whose ends AddressSanitizer watches. */
static void take_sections(struct cursor *input, struct elf_image *image)
{
    for (int count = 0; count < MAX_SECTIONS && cursor_left(input); count++) {
        struct cursor part = next_part(input);
        struct text name = cursor_string(&part);
        if (!name.length)
            break;
        image_add_compressed(image, name.bytes, COMPRESS_ZSTD, part.at, cursor_left(&part));
    }
    image->sections.items[1].sh_addr = CODE_START;
    image_add_build_id(image, "abcd", false);
    image_finish(image);
}

static void write_other(const struct elf_image *image)
{
    /* Most inputs have the same second file as the one before: an empty one. */
    static uint64_t written_hash;
    uint64_t hash = hash_bytes(image->bytes.bytes, image->bytes.length);
    if (hash == written_hash)
        return;
    written_hash = hash;
    const char *const names[] = {"other.dwo", "input.dwp"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        FILE *file = fopen(names[i], "we");
        REQUIRE(file && fwrite(image->bytes.bytes, image->bytes.length, 1, file) == 1 && fclose(file) == 0);
    }
}

static void read_variables(struct dwarf *dwarf)
{
    CLEANUP(dwarf_data_destroy_pointer) struct dwarf_data *data = NULL;
    REQUIRE(succeeds(dwarf_data_create(dwarf, &data)));
    for (uint64_t offset = 0; offset < CODE_BYTES; offset += FUNCTION_STEP_BYTES) {
        CLEANUP(data_function_deinit) struct data_function function = {0};
        CLEANUP(buffer_deinit) struct buffer name = {0};
        dwarf_data_global(data, CODE_START + offset);
        dwarf_data_function(data, CODE_START + offset, &function);
        VECTOR_EACH(place, &function.places) {
            touch(place->name);
            REQUIRE(place->type->nesting < DATA_MAX_NESTING && place->type->size <= DATA_MAX_BYTES);
            buffer_clear(&name);
            data_type_append_name(place->type, &name);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_of(bytes, size);
    IMAGE(image);
    IMAGE(other);
    take_sections(&input, &image);
    take_sections(&input, &other);
    write_other(&other);

    static const struct debug_search search;
    struct dwarf_places places = {&search, "input", .root_fd = -1, .searches_host = true, .reads_locations = true};
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(dwarf_destroy_pointer) struct dwarf *dwarf = NULL;
    REQUIRE(succeeds(elf_file_from_memory(image.bytes.bytes, image.bytes.length, "input", &file)));
    REQUIRE(succeeds(dwarf_create_at(file, &places, &dwarf)));
    for (uint64_t offset = 0; offset < CODE_BYTES; offset += STEP_BYTES) {
        const struct source_frame *frames;
        size_t count = dwarf_find(dwarf, CODE_START + offset, &frames);
        REQUIRE(count <= DWARF_MAX_FRAMES);
        for (size_t i = 0; i < count; i++) {
            touch(frames[i].name);
            touch(dwarf_readable_name(dwarf, &frames[i]));
            for (size_t part = 0; part < ARRAY_SIZE(frames[i].path); part++)
                touch(frames[i].path[part]);
        }
    }
    read_variables(dwarf);
    return 0;
}
