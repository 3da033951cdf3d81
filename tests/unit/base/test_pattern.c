#include "../unit.h"
#include "base/pattern.h"

static bool matches(const char *expression, struct text text)
{
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    assert_ok(pattern_create(expression, &pattern));
    return pattern_matches(pattern, text);
}

TEST(matches_anywhere_in_perl_syntax)
{
    assert_true(matches("alloc", text_of("je_malloc_usable_size")));
    assert_true(matches("(?i)^(read|WRITE)\\d+$", text_of("write64")));
    assert_false(matches("^alloc", text_of("malloc")));
    assert_false(matches("Alloc", text_of("alloc")));
}

TEST(sees_exactly_the_bytes_of_the_text)
{
    assert_true(matches("^ab$", (struct text){"abc", 2}));
    assert_true(matches("^a..b$", (struct text){"a\0\377b", 4}));
}

TEST(a_bad_expression_is_quoted_in_the_error)
{
    struct pattern *pattern = NULL;
    assert_error(pattern_create("operator(", &pattern), "'operator(' is not a regular expression");
    assert_null(pattern);
}

TEST(gives_up_on_endless_backtracking)
{
    assert_false(matches("^(a+)+$", text_of("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!")));
}

RUN_TESTS(cmocka_unit_test(matches_anywhere_in_perl_syntax), cmocka_unit_test(sees_exactly_the_bytes_of_the_text),
          cmocka_unit_test(a_bad_expression_is_quoted_in_the_error), cmocka_unit_test(gives_up_on_endless_backtracking))
