/* The CFI reader, on made-up files. */
#include "../unit.h"
#include "base/clock.h"
#include "image.h"
#include "object/cfi_entry.h"
#include "object/cfi_opcodes.h"

#define IS(base_, offset_) ((struct cfi_rule){.kind = CFI_IS, .base = (base_), .offset = (offset_)})
#define AT(base_, offset_) ((struct cfi_rule){.kind = CFI_AT, .base = (base_), .offset = (offset_)})
#define KIND(kind_) ((struct cfi_rule){.kind = (kind_)})
#define ONE_PUSH STRING("\x41\x0e\x10\x86\x02")

enum {
    THE_CFA = -1
};

static enum cfi_status find_row(struct cfi *cfi, uint64_t elf_vaddr, struct cfi_row *ret)
{
    struct cfi_fde fde;
    struct cfi_rows rows;
    enum cfi_status status = cfi_find(cfi, elf_vaddr, &fde);
    assert_true(fde.end > elf_vaddr);
    if (status != CFI_FOUND)
        return status;
    if (!cfi_rows_seek(cfi, &fde, elf_vaddr, &rows))
        return CFI_DAMAGED;
    assert_true(rows.start <= elf_vaddr && elf_vaddr < rows.end && rows.end <= fde.end);
    *ret = rows.row;
    return CFI_FOUND;
}

static enum cfi_status row_in(const struct image *image, uint64_t elf_vaddr, struct cfi_row *ret)
{
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    assert_ok(cfi_create(image->file, NULL, &cfi));
    return find_row(cfi, elf_vaddr, ret);
}

static void assert_rule(struct text program, uint64_t into_function, int number, struct cfi_rule expected)
{
    CLEANUP(image_deinit) struct image image = image_make((struct image_options){0}, &program, 1);
    struct cfi_row row = {0};
    assert_int_equal(row_in(&image, IMAGE_CODE_AT + into_function, &row), CFI_FOUND);
    assert_memory_equal(number == THE_CFA ? &row.cfa : &row.registers[number], &expected, sizeof(expected));
    if (number != THE_CFA)
        assert_int_equal(row.changed >> number & 1, expected.kind != CFI_UNCHANGED);
}

static void assert_damaged(struct text program)
{
    CLEANUP(image_deinit)
    struct image image = image_make((struct image_options){0}, (struct text[]){program, ONE_PUSH}, 2);
    struct cfi_row row;
    assert_int_equal(row_in(&image, image_function(1) - 1, &row), CFI_DAMAGED);
    assert_int_equal(row_in(&image, image_function(1), &row), CFI_FOUND);
}

TEST(frame_address_instructions)
{
    assert_rule(BYTES(CFA_NOP, CFA_GNU_ARGS_SIZE, 16), 0, THE_CFA, IS(X86_RSP, 8));
    assert_rule(BYTES(CFA_DEF_CFA, X86_RBX, 0x80, 1), 0, THE_CFA, IS(X86_RBX, 128));
    assert_rule(BYTES(CFA_DEF_CFA_SF, X86_RBP, 0x7e), 0, THE_CFA, IS(X86_RBP, 16));
    assert_rule(BYTES(CFA_DEF_CFA_REGISTER, X86_RBP), 0, THE_CFA, IS(X86_RBP, 8));
    assert_rule(BYTES(CFA_DEF_CFA_OFFSET, 24), 0, THE_CFA, IS(X86_RSP, 24));
    assert_rule(BYTES(CFA_DEF_CFA_OFFSET_SF, 0x7c), 0, THE_CFA, IS(X86_RSP, 32));
    assert_rule(BYTES(CFA_DEF_CFA, 40, 8), 0, THE_CFA, IS(CFI_BASE_UNTRACKED, 8));
    assert_rule(BYTES(CFA_DEF_CFA_EXPRESSION, 3, OP_BREG0 + X86_RBP, 0x78, OP_DEREF), 0, THE_CFA, AT(X86_RBP, -8));
    assert_rule(BYTES(CFA_DEF_CFA_EXPRESSION, 5, OP_BREG0 + X86_RSP, 16, OP_DEREF, OP_PLUS_UCONST, 8), 0, THE_CFA,
                (struct cfi_rule){.kind = CFI_AT, .base = X86_RSP, .offset = 16, .addend = 8});
    assert_rule(BYTES(CFA_DEF_CFA_EXPRESSION, 1, OP_LIT0, CFA_DEF_CFA_REGISTER, X86_RSI), 0, THE_CFA, IS(X86_RSI, 8));
}

TEST(register_instructions)
{
    assert_rule(BYTES(CFA_OFFSET + X86_RBX, 3), 0, X86_RBX, AT(CFI_BASE_CFA, -24));
    assert_rule(BYTES(CFA_OFFSET_EXTENDED, X86_RBX, 3), 0, X86_RBX, AT(CFI_BASE_CFA, -24));
    assert_rule(BYTES(CFA_OFFSET_EXTENDED_SF, X86_RBX, 0x7f), 0, X86_RBX, AT(CFI_BASE_CFA, 8));
    assert_rule(BYTES(CFA_GNU_NEGATIVE_OFFSET_EXTENDED, X86_RBX, 2), 0, X86_RBX, AT(CFI_BASE_CFA, 16));
    assert_rule(BYTES(CFA_VAL_OFFSET, X86_RBX, 1), 0, X86_RBX, IS(CFI_BASE_CFA, -8));
    assert_rule(BYTES(CFA_VAL_OFFSET_SF, X86_RBX, 0x7f), 0, X86_RBX, IS(CFI_BASE_CFA, 8));
    assert_rule(BYTES(CFA_REGISTER, X86_RIP, X86_RDI), 0, X86_RIP, IS(X86_RDI, 0));
    assert_rule(BYTES(CFA_UNDEFINED, X86_RIP), 0, X86_RIP, KIND(CFI_UNDEFINED));
    assert_rule(BYTES(CFA_OFFSET + X86_RBX, 3, CFA_SAME_VALUE, X86_RBX), 0, X86_RBX, KIND(CFI_UNCHANGED));
    assert_rule(BYTES(CFA_OFFSET + X86_RBX, 3, CFA_RESTORE + X86_RBX), 0, X86_RBX, KIND(CFI_UNCHANGED));
    assert_rule(BYTES(CFA_UNDEFINED, X86_RIP, CFA_RESTORE_EXTENDED, X86_RIP), 0, X86_RIP, AT(CFI_BASE_CFA, -8));
    assert_rule(BYTES(CFA_EXPRESSION, X86_RBP, 2, OP_BREG0 + X86_RBP, 0), 0, X86_RBP, AT(X86_RBP, 0));
    assert_rule(BYTES(CFA_VAL_EXPRESSION, X86_RBP, 2, OP_BREG0 + X86_RSP, 4), 0, X86_RBP, IS(X86_RSP, 4));
    assert_rule(BYTES(CFA_OFFSET + 23, 4, CFA_RESTORE + 23, CFA_UNDEFINED, 100), 0, X86_RIP, AT(CFI_BASE_CFA, -8));
}

TEST(locations_and_remembered_rows)
{
    struct text program = BYTES(CFA_ADVANCE_LOC + 1, CFA_DEF_CFA_OFFSET, 16, CFA_REMEMBER_STATE, CFA_ADVANCE_LOC1, 2,
                                CFA_DEF_CFA_OFFSET, 24, CFA_ADVANCE_LOC + 0, CFA_DEF_CFA_OFFSET, 32, CFA_ADVANCE_LOC2,
                                1, 0, CFA_RESTORE_STATE, CFA_ADVANCE_LOC4, 1, 0, 0, 0, CFA_DEF_CFA_OFFSET, 40);
    static const int offsets[] = {8, 16, 16, 32, 16, 40, 40};
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
        assert_rule(program, i, THE_CFA, IS(X86_RSP, offsets[i]));

    program = BYTES(CFA_SET_LOC, 0x20, 0x10, CFA_DEF_CFA_OFFSET, 16);
    CLEANUP(image_deinit)
    struct image image =
        image_make((struct image_options){.pointer_encoding = POINTER_U16 ^ IMAGE_USUAL_ENCODING}, &program, 1);
    struct cfi_row before = {0}, after = {0};
    row_in(&image, 0x101f, &before);
    row_in(&image, 0x1020, &after);
    assert_true(before.cfa.offset == 8 && after.cfa.offset == 16);
}

static void assert_readable(struct image_options options)
{
    struct text programs[] = {ONE_PUSH, STRING("\x41\x0e\x20"), ONE_PUSH};
    CLEANUP(image_deinit) struct image image = image_make(options, programs, 3);
    struct cfi_row row = {0};
    assert_int_equal(row_in(&image, image_function(0) - 1, &row), CFI_ABSENT);
    assert_int_equal(row_in(&image, image_function(3), &row), CFI_ABSENT);
    assert_int_equal(row_in(&image, image_function(2) - 1, &row), CFI_FOUND);
    assert_int_equal(row.cfa.offset, 32);

    uint64_t start;
    assert_true(unwind_module_function_start(image.module, image_function(3) - 1, &start));
    assert_int_equal(start, image_function(2));
    assert_false(unwind_module_function_start(image.module, image_function(3), &start));
}

TEST(every_way_to_find_and_encode_entries)
{
    for (int wide = 0; wide < 2; wide++) {
        assert_readable((struct image_options){.is_wide = wide, .header = HEADER_ABSENT});
        for (int bare = 0; bare < 2; bare++) {
            assert_readable((struct image_options){.is_wide = wide, .has_no_sections = bare});
            assert_readable(
                (struct image_options){.is_wide = wide, .has_no_sections = bare, .header = HEADER_WITHOUT_TABLE});
        }
        for (const char *version = "\1\3\4"; *version; version++)
            assert_readable(
                (struct image_options){.is_wide = wide, .is_debug_frame = true, .version = (uint8_t)*version});
    }
    static const char *const augmentations[] = {"", "z", "zPLR", "zRS", "zLPR", "zRX"};
    for (size_t i = 0; i < ARRAY_SIZE(augmentations); i++)
        assert_readable((struct image_options){.augmentation = augmentations[i]});
    static const uint8_t encodings[] = {0x00, 0x01, 0x02, 0x03, 0x04, 0x09, 0x0a, 0x0b,
                                        0x0c, 0x10, 0x19, 0x1a, 0x1c, 0x23, 0x33, 0x50};
    for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
        assert_readable((struct image_options){.pointer_encoding = encodings[i] ^ IMAGE_USUAL_ENCODING});
}

TEST(debug_frame_in_a_debug_file)
{
    CLEANUP(image_deinit) struct image image = image_make((struct image_options){0}, &ONE_PUSH, 1);
    CLEANUP(image_deinit)
    struct image debug = image_make((struct image_options){.is_debug_frame = true},
                                    (struct text[]){STRING("\x0e\x40"), STRING("\x0e\x50")}, 2);
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    assert_ok(cfi_create(image.file, debug.file, &cfi));
    struct cfi_row first = {0}, second = {0};
    find_row(cfi, image_function(0), &first);
    find_row(cfi, image_function(1), &second);
    assert_true(first.cfa.offset == 8 && second.cfa.offset == 0x50);
}

TEST(damage_stays_within_its_entry)
{
    assert_damaged(BYTES(0x3f));
    assert_damaged(BYTES(CFA_RESTORE_STATE));
    assert_damaged(STRING("\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n")); /* remember_state, once too often */
    assert_damaged(BYTES(CFA_DEF_CFA_EXPRESSION, 100));
    assert_damaged(BYTES(CFA_DEF_CFA_OFFSET, 0x80, 0x80, 0x80, 0x80, 0x10));
    assert_damaged(BYTES(CFA_SET_LOC, 0, 0xe8, 0xff, 0xff));
    static const char nothing[2 * CFI_MAX_ROW_BYTES];
    assert_damaged((struct text){nothing, sizeof(nothing)});
}

TEST(entries_that_cannot_be_understood_are_damage)
{
    const struct image_options cases[] = {{.version = 2},
                                          {.augmentation = "zXR"},
                                          {.augmentation = "what", .header = HEADER_ABSENT},
                                          {.pointer_encoding = 0x9b ^ IMAGE_USUAL_ENCODING}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(image_deinit) struct image image = image_make(cases[i], &ONE_PUSH, 1);
        struct cfi_row row;
        assert_int_equal(row_in(&image, IMAGE_CODE_AT, &row), CFI_DAMAGED);
    }
}

TEST(one_entry_with_three_million_rows)
{
    enum {
        ROWS = 3000000,
        LOOKUPS = 1000
    };
    CLEANUP(buffer_deinit) struct buffer program = {0};
    buffer_append(&program, "\x0a", 1); /* so that bookmarks must keep a remembered row */
    for (size_t i = 0; i < ROWS; i++)
        buffer_append(&program, (char[]){CFA_DEF_CFA_OFFSET, (char)(i % 127), CFA_ADVANCE_LOC + 1}, 3);
    buffer_append(&program, "\x0b", 1);
    CLEANUP(image_deinit)
    struct image image = image_make((struct image_options){.code_bytes = 4 * MIB, .function_bytes = ROWS + 1},
                                    (struct text[]){buffer_text(&program)}, 1);
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    assert_ok(cfi_create(image.file, NULL, &cfi));

    struct cfi_row row = {0};
    uint64_t seed = 1, start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    assert_int_equal(find_row(cfi, IMAGE_CODE_AT + ROWS, &row), CFI_FOUND);
    assert_int_equal(row.cfa.offset, 8);
    uint64_t one_pass_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    for (size_t i = 0; i < LOOKUPS; i++) {
        uint64_t number = random_below(&seed, ROWS);
        assert_int_equal(find_row(cfi, IMAGE_CODE_AT + number, &row), CFI_FOUND);
        assert_int_equal(row.cfa.offset, number % 127);
    }
    assert_true(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns < one_pass_ns * LOOKUPS / 50);
}

RUN_TESTS(cmocka_unit_test(frame_address_instructions), cmocka_unit_test(register_instructions),
          cmocka_unit_test(locations_and_remembered_rows), cmocka_unit_test(every_way_to_find_and_encode_entries),
          cmocka_unit_test(debug_frame_in_a_debug_file), cmocka_unit_test(damage_stays_within_its_entry),
          cmocka_unit_test(entries_that_cannot_be_understood_are_damage),
          cmocka_unit_test(one_entry_with_three_million_rows))
