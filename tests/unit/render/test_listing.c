#include "render/gutter.h"
#include "render/listing.h"
#include "render/listing_words.h"
#include "unit.h"

TEST(jumps_nest_and_those_without_a_lane_are_left_out)
{
    struct gutter_row rows[6] = {0};
    struct gutter_jump jumps[] = {{0, 5}, {0, 4}, {3, 1}};
    size_t lanes = gutter_lay_out(rows, jumps, ARRAY_SIZE(jumps), 2);
    CLEANUP(page_deinit) struct page page = {0};
    for (size_t row = 0; row < ARRAY_SIZE(rows); row++) {
        gutter_draw(&page, &rows[row], lanes);
        page_end_line(&page);
    }
    assert_string_equal(buffer_string(&page.text), ",--\n|,>\n||\n|`-\n`->\n\n");
}

static void expect_source(const char *line, size_t indent, const char *expected)
{
    CLEANUP(page_deinit) struct page page = {.columns = 12, .unicode = true};
    listing_draw_source(&page, STYLE_PLAIN, text_of(line), indent);
    assert_string_equal(buffer_string(&page.text), expected);
    assert_true(page.column <= page.columns);
}

TEST(source_keeps_its_columns)
{
    expect_source("\t\tab\tc", 4, "    ab  c");
    expect_source("0123456789ab", 0, "0123456789ab");
    expect_source("0123456789abc", 0, "0123456789a…");
    expect_source("数数数数数数数", 0, "数数数数数…");
    expect_source("a\033[2J", 0, "a\\x1b[2J");
    expect_source(" \t", 0, "");
}

TEST(folding_keeps_the_hottest_with_context)
{
    const double weights[12] = {[1] = 5, [5] = 9, [10] = 1};
    bool shown[12] = {0};
    assert_ok(listing_fold(weights, 12, (struct fold_rule){.hottest = 2, .context = 1, .min_gap = 2}, shown));
    for (size_t row = 0; row < 12; row++)
        assert_int_equal(shown[row], row < 7);
}

TEST(short_names)
{
    static const char *const cases[][2] = {
        {"parse", "parse"},
        {"std::map<a::b, c>::find<d::e>", "find"},
        {"std::less<int>::operator<", "operator<"},
        {"<u64 as core::cmp::Ord>::max", "max"},
        {"core::mem::swap::<a::B>", "swap"},
        {"(anonymous namespace)::run", "run"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_true(text_equal(short_name(cases[i][0]), text_of(cases[i][1])));
}

RUN_TESTS(cmocka_unit_test(jumps_nest_and_those_without_a_lane_are_left_out),
          cmocka_unit_test(source_keeps_its_columns), cmocka_unit_test(folding_keeps_the_hottest_with_context),
          cmocka_unit_test(short_names))
