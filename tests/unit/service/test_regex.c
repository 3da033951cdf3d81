#include "../unit.h"
#include "service/regex.h"

static bool matches(const char *expression, const char *text)
{
    CLEANUP(regex_destroy_pointer) struct regex *regex = NULL;
    bool result = false;
    assert_ok(regex_create(text_of(expression), &regex));
    assert_ok(regex_match(regex, text_of(text), &result));
    return result;
}

TEST(the_dialect_is_that_of_re2)
{
    static const char *const cases[][3] = {
        /* The expression, what it matches, and what it does not. */
        {"a|ab", "ab", "abc"},
        {"b", "b", "ab"},
        {"", "", "a"},
        {"a.b", "a\nb", "ab"},
        {"(?-s)a.b", "a\rb", "a\nb"},
        {"a$\n?", "a", "a\n"},
        {"(?m)a$\n^", "a\n", "a"},
        {"\\s", "\f", "\v"},
        {"[\\S]\\S", "\v\v", "a "},
        {"\\v", "\v", "\n"},
        {"\\w", "_", "é"},
        {".", "é", "ab"},
        {"a..b",
         "a\xff\xc3"
         "b",
         "a\xff"
         "b"},
        {"(?i)É", "é", "e"},
        {"\\p{Greek}\\pN\\P{Lu}", "α1a", "a1a"},
        {"x{,2}", "x{,2}", "xx"},
        {"x{2,}y{1,2}?", "xxxy", "xy"},
        {"[\\d-z]", "-", "a"},
        {"[a-c-e]", "-", "d"},
        {"[]a][^]a]", "]b", "]]"},
        {"[:alpha:]", ":", "b"},
        {"[[:alpha:]][[:^digit:]]", "ab", "a1"},
        {"\\Qa.(\\E+\\Q*", "a.((*", "ab(*"},
        {"\\101\\x41\\x{41}\\.", "AAA.", "AAAA"},
        {"^*\\b+a", "a", "ba"},
        {"x{01}", "x{01}", "x"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (!matches(cases[i][0], cases[i][1]) || matches(cases[i][0], cases[i][2]))
            fail_msg("%s", cases[i][0]);
    }
}

TEST(what_re2_refuses_is_refused)
{
    static const char *const cases[] = {"(a)\\1", "(?=a)",  "(?!a)",  "(?<=a)", "(?<!a)", "(?>a)", "(?R)", "(?x)a",
                                        "(?#c)",  "(*ANY)", "(?P=n)", "a*+",    "a**",    "*",     "a|+",  "a{1001}",
                                        "a{2,1}", "\\Z",    "\\C",    "\\K",    "\\h",    "[\\b]", "\\x4", "a\\",
                                        "(a",     "a)(b",   "[a",     "[z-a]",  "\\p{L",  "\xff",  "\\8"};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct regex *regex;
        assert_error(regex_create(text_of(cases[i]), &regex), "is not a regular expression");
    }
}

TEST(templates_follow_go)
{
    static const char *const cases[][2] = {
        {"$1-$2", "a-bc"}, {"$0", "abc"},      {"$1_x", ""},        {"${1}_x", "a_x"},
        {"$rest.", "bc."}, {"${2nd}", "bc"},   {"$$1", "$1"},       {"$", "$"},
        {"${1", "${1"},    {"${}$-", "${}$-"}, {"$4|$9|$01", "||"}, {"$99999999999999999999999", ""},
    };
    CLEANUP(regex_destroy_pointer) struct regex *regex = NULL;
    bool result = false;
    assert_ok(regex_create(text_of("(a|ab)(?P<rest>(?<2nd>.*))(x)?"), &regex));
    assert_ok(regex_match(regex, text_of("abc"), &result));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer buffer = {0};
        regex_expand(regex, cases[i][0], &buffer);
        assert_string_equal(buffer_string(&buffer), cases[i][1]);
    }
}

TEST(endless_backtracking_gives_the_answer_or_an_error)
{
    char text[2000] = "";
    memset(text, 'a', sizeof(text) - 1);
    assert_false(matches("(a|aa)+[bc]", text));
    assert_true(matches("(?:a|aa)+[bc]|a*", text));

    CLEANUP(regex_destroy_pointer) struct regex *regex = NULL;
    bool result;
    assert_ok(regex_create(text_of("(a|aa)+[bc]|(a*)"), &regex));
    assert_error(regex_match(regex, text_of(text), &result), "too many steps");
}

RUN_TESTS(cmocka_unit_test(the_dialect_is_that_of_re2), cmocka_unit_test(what_re2_refuses_is_refused),
          cmocka_unit_test(templates_follow_go), cmocka_unit_test(endless_backtracking_gives_the_answer_or_an_error))
