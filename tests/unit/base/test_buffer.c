#include "../unit.h"
#include "base/buffer.h"

TEST(is_a_string_at_every_length)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    assert_string_equal(buffer_string(&buffer), "");
    for (size_t length = 1; length < 300; length++) {
        buffer_append(&buffer, "xy", 1);
        assert_int_equal(strlen(buffer_string(&buffer)), length);
    }
    buffer_clear(&buffer);
    assert_string_equal(buffer_string(&buffer), "");
    buffer_append(&buffer, NULL, 0);
    buffer_append(&buffer, "a\0b", 3);
    assert_true(text_equal(buffer_text(&buffer), (struct text){"a\0b", 3}));
}

TEST(prints_at_its_end)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    buffer_printf(&buffer, "%d-%s", 12, "ab");
    buffer_printf(&buffer, "%s", "");
    assert_string_equal(buffer_string(&buffer), "12-ab");
    buffer_printf(&buffer, "%5000d", 7);
    assert_int_equal(buffer.length, 5005);
    assert_string_equal(buffer.bytes + 5003, " 7");
}

TEST(stays_failed_and_keeps_what_it_had)
{
    for (size_t short_of_all = 0; short_of_all < 3; short_of_all++) {
        CLEANUP(buffer_deinit) struct buffer buffer = {0};
        buffer_printf(&buffer, "kept");
        assert_null(buffer_extend(&buffer, SIZE_MAX - short_of_all));
        buffer_append(&buffer, "x", 1);
        buffer_printf(&buffer, "y");
        assert_true(buffer.failed);
        assert_string_equal(buffer_string(&buffer), "kept");
    }
}

RUN_TESTS(cmocka_unit_test(is_a_string_at_every_length), cmocka_unit_test(prints_at_its_end),
          cmocka_unit_test(stays_failed_and_keeps_what_it_had))
