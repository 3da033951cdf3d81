#include <math.h>

#include "render/json.h"
#include "render/page.h"
#include "render/quantity.h"
#include "unit.h"

#define PAGE CLEANUP(page_deinit) struct page

TEST(quantities_have_three_digits_and_a_unit)
{
    assert_string_equal(quantity_count(-1234567).text, "-1,234,567");
    assert_string_equal(quantity_count(0.25).text, "0.25");
    assert_string_equal(quantity_count(1e300).text, "1e+300");
    assert_string_equal(quantity_duration(12).text, "12 ns");
    assert_string_equal(quantity_duration(1001001).text, "1.00 ms");
    assert_string_equal(quantity_duration(9996000).text, "10.0 ms");
    assert_string_equal(quantity_duration(999900000).text, "1.00 s");
    assert_string_equal(quantity_duration(7200e9).text, "7,200 s");
    assert_string_equal(quantity_size(1536).text, "1.50 KiB");
}

TEST(a_share_is_never_rounded_to_none_or_all)
{
    assert_string_equal(quantity_share(0, 5).text, "0.0%");
    assert_string_equal(quantity_share(1, 1e6).text, "<0.1%");
    assert_string_equal(quantity_share(1, 3).text, "33.3%");
    assert_string_equal(quantity_share(999999, 1e6).text, ">99.9%");
    assert_string_equal(quantity_share(5, 5).text, "100.0%");
    assert_string_equal(quantity_share(1, 0).text, "-");
    assert_string_equal(quantity_share(INFINITY, INFINITY).text, "-");
}

TEST(fitted_text_loses_its_middle)
{
    PAGE page = {0};
    page_fit(&page, STYLE_HOT, text_of("abcdefghijklmnop"), 10);
    page_fit(&page, STYLE_PLAIN, text_of(" \033[2J"), 10);
    assert_string_equal(page.text.bytes, "abc...mnop \\x1b[2J");
}

TEST(wide_characters_fit_too)
{
    for (size_t columns = 3; columns < 20; columns++) {
        PAGE page = {.unicode = true};
        page_fit(&page, STYLE_PLAIN, text_of("日本a語の関b数の名前です"), columns);
        assert_in_range(page.column, columns - 2, columns);
        assert_int_equal(page_measure(&page, buffer_text(&page.text)), page.column);
    }
}

TEST(words_wrap_and_a_long_one_stays_whole)
{
    PAGE page = {.columns = 12};
    page_printf(&page, STYLE_PLAIN, "> ");
    page_wrap(&page, STYLE_PLAIN, 2, "one two three /a/very/long/path end");
    assert_string_equal(page.text.bytes, "> one two\n  three\n  /a/very/long/path\n  end");
}

TEST(json_places_commas_and_lines)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct json json = {&text};
    json_open_object(&json, NULL);
    json_open_array(&json, "none");
    json_close_array(&json);
    json_open_array(&json, "rows");
    json_open_object(&json, NULL);
    json_integer(&json, "a\"", UINT64_MAX);
    json_number(&json, "b", INFINITY);
    json_close_object(&json);
    json_boolean(&json, NULL, true);
    json_close_array(&json);
    json_close_object(&json);
    assert_string_equal(text.bytes, "{\n"
                                    "  \"none\": [],\n"
                                    "  \"rows\": [\n"
                                    "    {\"a\\\"\": 18446744073709551615, \"b\": null},\n"
                                    "    true\n"
                                    "  ]\n"
                                    "}\n");
}

RUN_TESTS(cmocka_unit_test(quantities_have_three_digits_and_a_unit),
          cmocka_unit_test(a_share_is_never_rounded_to_none_or_all), cmocka_unit_test(fitted_text_loses_its_middle),
          cmocka_unit_test(wide_characters_fit_too), cmocka_unit_test(words_wrap_and_a_long_one_stays_whole),
          cmocka_unit_test(json_places_commas_and_lines))
