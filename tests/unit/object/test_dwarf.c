#include "../scratch_folder.h"
#include "../unit.h"
#include "elf_image.h"
#include "object/dwarf.h"
#include "object/dwarf_codes.h"
#include "object/dwarf_spans.h"

static const struct debug_search no_search;

TEST(flattening_keeps_the_greatest_value)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        CLEANUP(vector_deinit) struct spans spans = {0};
        uint32_t expected[64] = {0};
        for (uint64_t left = random_below(&seed, 20); left; left--) {
            uint64_t start = random_below(&seed, 40);
            struct span span = {start, start + random_below(&seed, 20), 1 + (uint32_t)random_below(&seed, 30)};
            assert_true(VECTOR_PUSH(&spans, span));
            for (uint64_t address = span.start; address < span.end; address++)
                expected[address] = MAX(expected[address], span.value);
        }
        assert_true(spans_flatten(&spans));
        for (uint64_t address = 0; address < ARRAY_SIZE(expected); address++) {
            const struct span *found = spans_find(&spans, address);
            assert_int_equal(found ? found->value : 0, expected[address]);
        }
    }
}

enum {
    CODE_UNIT = 1,
    CODE_FUNCTION,
    CODE_CALL,
    CODE_RANGED,
    FIRST_ENTRY_OFFSET = 21
};

/* clang-format off */
static const uint8_t abbreviations[] = {
    CODE_UNIT, 0x11, 1, ATTRIBUTE_LOW_PC, FORM_ADDR, ATTRIBUTE_HIGH_PC, FORM_DATA1, 0, 0,
    CODE_FUNCTION, TAG_SUBPROGRAM, 1, ATTRIBUTE_LOW_PC, FORM_ADDR, ATTRIBUTE_HIGH_PC, FORM_DATA1,
        ATTRIBUTE_ABSTRACT_ORIGIN, FORM_REF1, 0, 0,
    CODE_CALL, TAG_INLINED_SUBROUTINE, 1, ATTRIBUTE_LOW_PC, FORM_ADDR, ATTRIBUTE_HIGH_PC, FORM_DATA1, 0, 0,
    CODE_RANGED, TAG_SUBPROGRAM, 0, ATTRIBUTE_RANGES, FORM_DATA1, 0, 0,
    0,
};
/* clang-format on */

static void append_entry(struct buffer *info, uint8_t code)
{
    buffer_append(info, &code, 1);
    buffer_append(info, &(uint64_t){IMAGE_TEXT}, 8);
    buffer_append(info, "\x10", 1);
}

/* A unit of DWARF 4 with one function, which is its own abstract origin. */
static void begin_unit(struct buffer *info)
{
    buffer_append(info, "\0\0\0\0\4\0\0\0\0\0\10", 11);
    append_entry(info, CODE_UNIT);
    append_entry(info, CODE_FUNCTION);
    buffer_append(info, &(uint8_t){FIRST_ENTRY_OFFSET}, 1);
}

static void expect_loss(struct elf_image *image, struct buffer *info, size_t frame_count, const char *reason)
{
    memcpy(info->bytes, &(uint32_t){(uint32_t)info->length - 4}, 4);
    image_add_section(image, ".debug_abbrev", SHT_PROGBITS, abbreviations, sizeof(abbreviations));
    image_add_section(image, ".debug_info", SHT_PROGBITS, info->bytes, info->length);
    image_finish(image);
    CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(image);
    CLEANUP(dwarf_destroy_pointer) struct dwarf *dwarf = NULL;
    assert_ok(dwarf_create(file, NULL, &no_search, &dwarf));
    const struct source_frame *frames;
    assert_int_equal(dwarf_find(dwarf, IMAGE_TEXT, &frames), frame_count);
    const char *problem = dwarf_problem(dwarf);
    assert_true(problem && strstr(problem, reason));
}

TEST(a_cycle_costs_a_name)
{
    IMAGE(image);
    CLEANUP(buffer_deinit) struct buffer info = {0};
    begin_unit(&info);
    expect_loss(&image, &info, 1, "circle");
}

TEST(endless_inlining_is_refused)
{
    IMAGE(image);
    CLEANUP(buffer_deinit) struct buffer info = {0};
    begin_unit(&info);
    for (int i = 0; i < DWARF_MAX_FRAMES; i++)
        append_entry(&info, CODE_CALL);
    expect_loss(&image, &info, 0, "damaged entries");
}

TEST(one_long_list_for_every_function_reaches_the_limit)
{
    IMAGE(image);
    CLEANUP(buffer_deinit) struct buffer info = {0};
    CLEANUP(buffer_deinit) struct buffer ranges = {0};
    begin_unit(&info);
    for (int i = 0; i < 30000; i++) {
        buffer_append(&info, (uint8_t[]){CODE_RANGED, 0}, 2);
        buffer_append(&ranges, (uint64_t[]){1, 2}, 16);
    }
    buffer_append(&ranges, (uint64_t[]){0, 0}, 16);
    image_add_section(&image, ".debug_ranges", SHT_PROGBITS, ranges.bytes, ranges.length);
    expect_loss(&image, &info, 0, "far more work");
}

/* Compressed, each section gets an allocation of its own, whose ends AddressSanitizer watches. */
static void add_mutated(struct elf_image *image, struct elf_file *original, uint64_t *seed, bool mutate)
{
    static const char *const names[] = {".debug_info",     ".debug_abbrev",     ".debug_line",    ".debug_str",
                                        ".debug_line_str", ".debug_ranges",     ".debug_aranges", ".debug_rnglists",
                                        ".debug_addr",     ".debug_str_offsets"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct elf_section section;
        if (!elf_file_section(original, names[i], &section))
            continue;
        CLEANUP(buffer_deinit) struct buffer copy = {0};
        buffer_append(&copy, section.bytes, section.size);
        while (mutate && random_below(seed, 3) == 0) {
            size_t at = random_below(seed, copy.length);
            uint64_t kind = random_below(seed, 8);
            if (kind == 0)
                copy.length = at + 1;
            else if (kind == 1)
                memset(copy.bytes + at, 0xff, MIN(copy.length - at, 1 + at % 10));
            else
                copy.bytes[at] = (char)random_below(seed, kind < 5 ? 0x30 : 0x100);
        }
        image_add_compressed(image, names[i], 2, copy.bytes, copy.length);
    }
}

/* Returns the length of the longest chain. */
static size_t find_all(struct dwarf *dwarf, struct elf_section text)
{
    size_t longest = 0;
    CLEANUP(buffer_deinit) struct buffer words = {0};
    for (size_t offset = 0; offset < text.size; offset += 5) {
        const struct source_frame *frames;
        size_t count = dwarf_find(dwarf, text.elf_vaddr + offset, &frames);
        for (size_t i = 0; i < count; i++) {
            buffer_append(&words, frames[i].name.bytes, frames[i].name.length);
            source_frame_append_path(&frames[i], &words);
        }
        longest = MAX(longest, count);
    }
    return longest;
}

static void mutate_file(const char *path)
{
    enum {
        ROUNDS = 2000
    };
    CLEANUP(elf_file_close_pointer) struct elf_file *original = NULL;
    assert_ok(elf_file_open(path, &original));
    struct elf_section text;
    assert_true(elf_file_section(original, ".text", &text));
    size_t problem_count = 0;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        IMAGE(image);
        image.sections.items[1].sh_addr = text.elf_vaddr;
        add_mutated(&image, original, &seed, round > 0);
        image_finish(&image);
        CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
        CLEANUP(dwarf_destroy_pointer) struct dwarf *dwarf = NULL;
        assert_ok(dwarf_create(file, NULL, &no_search, &dwarf));
        size_t longest = find_all(dwarf, text);
        if (round == 0) {
            assert_int_equal(longest, 3);
            assert_null(dwarf_problem(dwarf));
        }
        problem_count += dwarf_problem(dwarf) != NULL;
    }
    assert_in_range(problem_count, ROUNDS / 10, ROUNDS * 9 / 10);
}

TEST(mutations_cost_only_names)
{
    mutate_file(DWARF_4_PATH);
    mutate_file(DWARF_5_PATH);
}

/* A unit of DWARF 5 for each byte of the code. */
static void add_split_units(struct elf_image *image, uint8_t type, const char *object_path)
{
    static const uint8_t table[] = {
        CODE_UNIT, 0x11, 0, ATTRIBUTE_LOW_PC, FORM_ADDR, ATTRIBUTE_HIGH_PC, FORM_DATA1, ATTRIBUTE_DWO_NAME, FORM_STRING,
        0,         0,    0};
    CLEANUP(buffer_deinit) struct buffer info = {0};
    for (uint64_t id = 0; id < IMAGE_TEXT_BYTES; id++) {
        buffer_append(&info, &(uint32_t){27 + (uint32_t)strlen(object_path)}, 4);
        buffer_append(&info, (uint8_t[]){5, 0, type, 8, 0, 0, 0, 0}, 8);
        buffer_append(&info, &id, 8);
        buffer_append(&info, &(uint8_t){CODE_UNIT}, 1);
        buffer_append(&info, &(uint64_t){IMAGE_TEXT + id}, 8);
        buffer_append(&info, "\1", 1);
        buffer_append(&info, object_path, strlen(object_path) + 1);
    }
    bool is_object = type == UNIT_SPLIT_COMPILE;
    image_add_section(image, is_object ? ".debug_abbrev.dwo" : ".debug_abbrev", SHT_PROGBITS, table, sizeof(table));
    image_add_section(image, is_object ? ".debug_info.dwo" : ".debug_info", SHT_PROGBITS, info.bytes, info.length);
    image_finish(image);
}

TEST(many_skeletons_cannot_each_keep_one_large_file)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    IMAGE(object);
    AUTO_FREE char *padding = calloc(1, MIB);
    image_add_section(&object, ".debug_str.dwo", SHT_PROGBITS, padding, MIB);
    add_split_units(&object, UNIT_SPLIT_COMPILE, "");
    const char *path = scratch_write(&scratch, "all.dwo", buffer_text(&object.bytes));
    IMAGE(image);
    add_split_units(&image, UNIT_SKELETON, path);

    CLEANUP(elf_file_close_pointer) struct elf_file *file = image_open(&image);
    CLEANUP(dwarf_destroy_pointer) struct dwarf *dwarf = NULL;
    assert_ok(dwarf_create(file, NULL, &no_search, &dwarf));
    for (uint64_t offset = 0; offset < IMAGE_TEXT_BYTES; offset++)
        dwarf_find(dwarf, IMAGE_TEXT + offset, &(const struct source_frame *){0});
    assert_in_range(dwarf_external_bytes(dwarf), MIB, 100 * MIB);
}

RUN_TESTS(cmocka_unit_test(flattening_keeps_the_greatest_value), cmocka_unit_test(a_cycle_costs_a_name),
          cmocka_unit_test(endless_inlining_is_refused),
          cmocka_unit_test(one_long_list_for_every_function_reaches_the_limit),
          cmocka_unit_test(mutations_cost_only_names), cmocka_unit_test(many_skeletons_cannot_each_keep_one_large_file))
