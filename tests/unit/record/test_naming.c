#include "../object/elf_image.h"
#include "../scratch_folder.h"
#include "record/naming.h"

static const struct image_symbol symbols[] = {
    FUNCTION("sized", 0x00, 0x10),
    {"assembly", IMAGE_TEXT + 0x40, 0, STT_NOTYPE},
    {"loop", IMAGE_TEXT + 0x48, 0, STT_NOTYPE},
    {"after_push", IMAGE_TEXT + 0x61, 0, STT_NOTYPE},
    {"__start_hooks", IMAGE_TEXT + 0x60, 0, STT_NOTYPE},
    FUNCTION("__restore_rt", 0x80, 0),
    FUNCTION("bare", 0xa0, 0),
    FUNCTION("next", 0xc1, 0),
    {0},
};

static const uint32_t fdes[] = {0x00, 0x10, 0x20, 0x10, 0x40, 0x10, 0x60, 0x10, 0x7f, 0x0a, 0xc0, 1, 0xc1, 8, 0, 0};

static const struct {
    uint32_t offset, start;
    const char *name;
    bool needs_cfi; /* the profile alone does not show that the symbol is in the same FDE */
} cases[] = {
    {0x08, 0x00, "sized"},
    {0x18, 0x18, ""},
    {0x28, 0x20, ""},
    {0x4c, 0x40, "assembly"},
    {0x68, 0x60, ""},
    {0x7f, 0x7f, "__restore_rt", true},
    {0x85, 0x7f, "__restore_rt"},
    {0x89, 0x7f, "__restore_rt"},
    {0x8a, 0x8a, ""},
    {0x50, 0x50, ""},
    {0xa0, 0xa0, "bare"},
    {0xa4, 0xa4, ""},
    {0xc0, 0xc0, ""},
    {0xc4, 0xc1, "next"},
};

static void build_image(struct elf_image *image, const char *build_id, bool stripped)
{
    image_init(image);
    memcpy(image->bytes.bytes + (IMAGE_TEXT - IMAGE_BASE) + 0x80, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9); /* sigreturn */
    image_add_build_id(image, build_id, true);
    image_add_fdes(image, fdes);
    if (!stripped)
        image_add_symtab(image, symbols);
    image_finish(image);
}

/* A profile whose location N is case N, named as a recording would be. */
static struct profile *record(bool stripped)
{
    CLEANUP(image_deinit) struct elf_image image;
    build_image(&image, "1234", stripped);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
    CLEANUP(unwind_module_destroy_pointer) struct unwind_module *module = NULL;
    CLEANUP(namer_destroy_pointer) struct namer *namer = NULL;
    assert_ok(unwind_module_create(file, NULL, &module));
    assert_ok(namer_create(file, NULL, module, &namer));
    assert_int_equal(namer_stripped(namer), stripped);

    struct profile *profile;
    struct profile_binary binary = {.flags = stripped ? BINARY_STRIPPED : 0};
    uint32_t row, location;
    assert_ok(profile_create(&profile));
    assert_ok(profile_intern_string(profile, text_of("/bin/app"), &binary.path));
    assert_ok(profile_intern_string(profile, text_of(elf_file_build_id(file)), &binary.build_id));
    assert_ok(profile_intern_binary(profile, binary, &row));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_ok(profile_intern_location(profile, LOCATION_CODE, row, IMAGE_TEXT + cases[i].offset, &location));
        assert_ok(namer_name(namer, profile, location));
    }
    return profile;
}

static void assert_names(const struct profile *profile, bool named, bool with_cfi)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct profile_location *location = &profile->locations.items[i];
        uint32_t name = location->symbol_count ? profile->symbols.items[location->first_symbol].name : 0;
        bool has_name = named && (with_cfi || !cases[i].needs_cfi);
        assert_string_equal(profile_string(profile, name), has_name ? cases[i].name : "");
        assert_int_equal(location->function_start, IMAGE_TEXT + cases[i].start);
    }
    assert_int_equal(profile->binaries.items[1].flags, named ? 0 : BINARY_STRIPPED);
}

TEST(a_function_has_its_own_name_or_only_its_start)
{
    for (int stripped = 0; stripped < 2; stripped++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = record(stripped);
        assert_names(profile, !stripped, true);
    }
}

TEST(names_are_completed_from_files_with_the_same_build_id)
{
    static const char *const places[] = {".build-id/31/323334.debug", "bin/app"};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(places); i++) {
        bool same_build = i % 2;
        CLEANUP(scratch_deinit) struct scratch scratch;
        CLEANUP(image_deinit) struct elf_image image;
        scratch_init(&scratch);
        build_image(&image, same_build ? "1234" : "9999", false);
        scratch_write(&scratch, places[i / 2], buffer_text(&image.bytes));

        CLEANUP(profile_destroy_pointer) struct profile *profile = record(true);
        assert_ok(naming_complete(profile, &(struct debug_search){(const char *[]){scratch.root}, 1, scratch.root}));
        assert_names(profile, same_build, false);
    }
}

RUN_TESTS(cmocka_unit_test(a_function_has_its_own_name_or_only_its_start),
          cmocka_unit_test(names_are_completed_from_files_with_the_same_build_id))
