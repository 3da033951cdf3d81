#include "../unit.h"
#include "base/cursor.h"

#define CURSOR(string) cursor_of(string, sizeof(string) - 1)

TEST(reads_little_endian_integers)
{
    struct cursor cursor = CURSOR("\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\xff");
    assert_int_equal(cursor_u8(&cursor), 0x01);
    assert_int_equal(cursor_u16(&cursor), 0x0302);
    assert_int_equal(cursor_u32(&cursor), 0x07060504);
    assert_int_equal(cursor_u64(&cursor), 0xff0e0d0c0b0a0908);
    assert_false(cursor.failed);
    assert_int_equal(cursor_left(&cursor), 0);
}

TEST(gives_zero_for_good_after_a_read_past_the_end)
{
    struct cursor cursor = CURSOR("\x01\x02\x03");
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);

    cursor = CURSOR("abc");
    assert_null(cursor_bytes(&cursor, UINT64_MAX));
    cursor = cursor_of(NULL, 0);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(a_split_cannot_read_its_neighbour)
{
    struct cursor cursor = CURSOR("abcd"), part = cursor_split(&cursor, 1);
    assert_int_equal(cursor_u16(&part), 0);
    assert_true(part.failed);
    assert_int_equal(cursor_u8(&cursor), 'b');
    assert_true(cursor_split(&cursor, 3).failed);
    assert_true(cursor.failed);
}

TEST(reads_leb128)
{
    struct cursor cursor = CURSOR("\x7f\xb9\x64\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    assert_int_equal(cursor_uleb(&cursor), 127);
    assert_int_equal(cursor_uleb(&cursor), 12857);
    assert_int_equal(cursor_uleb(&cursor), UINT64_MAX);

    cursor = CURSOR("\x7e\xff\x00\xff\x7e\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f");
    assert_int_equal(cursor_sleb(&cursor), -2);
    assert_int_equal(cursor_sleb(&cursor), 127);
    assert_int_equal(cursor_sleb(&cursor), -129);
    assert_int_equal(cursor_sleb(&cursor), INT64_MIN);
    assert_false(cursor.failed);
}

TEST(refuses_leb128_that_is_cut_or_too_long)
{
    struct cursor cut = CURSOR("\x81"), long_one = CURSOR("\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00");
    assert_int_equal(cursor_sleb(&cut), 0);
    assert_int_equal(cursor_uleb(&long_one), 0);
    assert_true(cut.failed && long_one.failed);
}

TEST(a_string_needs_its_nul)
{
    struct cursor cursor = CURSOR("ab\0\0c");
    assert_true(text_equal(cursor_string(&cursor), text_of("ab")));
    assert_int_equal(cursor_string(&cursor).length, 0);
    assert_false(cursor.failed);
    assert_int_equal(cursor_string(&cursor).length, 0);
    assert_true(cursor.failed);
}

RUN_TESTS(cmocka_unit_test(reads_little_endian_integers),
          cmocka_unit_test(gives_zero_for_good_after_a_read_past_the_end),
          cmocka_unit_test(a_split_cannot_read_its_neighbour), cmocka_unit_test(reads_leb128),
          cmocka_unit_test(refuses_leb128_that_is_cut_or_too_long), cmocka_unit_test(a_string_needs_its_nul))
