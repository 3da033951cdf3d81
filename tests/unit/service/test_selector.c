#include "../unit.h"
#include "service/refusal.h"
#include "service/selector.h"

static bool selects(const char *text)
{
    static const char *const pairs[][2] = {
        {LABEL_KIND, "memory"}, {LABEL_PROFILE_TYPE, "memory:inuse_space:bytes::"},
        {"region", "eu-west"},  {"k8s.pod", "é\"'\\\n"},
        {"with space", "1"},
    };
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++)
        assert_ok(label_set_put(&labels, text_of(pairs[i][0]), text_of(pairs[i][1])));
    CLEANUP(selector_destroy_pointer) struct selector *selector = NULL;
    bool matches = false;
    assert_ok(selector_parse(text_of(text), &selector));
    assert_ok(selector_matches(selector, &labels, &matches));
    return matches;
}

static void assert_refused(const char *text, const char *cause)
{
    struct selector *selector = NULL;
    struct error *error = selector_parse(text_of(text), &selector);
    assert_int_equal(error ? error->code : 0, REFUSAL_INVALID);
    assert_error(error, cause);
}

TEST(has_four_operators)
{
    assert_true(selects("") && selects(" { } "));
    assert_true(selects("{region=\"eu-west\"}") && !selects("{region=\"eu\"}"));
    assert_true(selects("{region!=\"eu\"}") && !selects("{region!=\"eu-west\"}"));
    assert_true(selects("{region=~\"us|eu.*\"}") && !selects("{region=~\"eu\"}"));
    assert_true(selects("{region!~\"west\"}") && !selects("{region!~\".*west\"}"));
    assert_true(selects("{ region =~ 'eu.*' ,\n region != 'eu', }") && !selects("{region=~'eu.*',region='us'}"));
}

TEST(takes_a_missing_label_for_an_empty_one)
{
    assert_true(selects("{zone=''}") && selects("{zone!='a'}") && selects("{zone=~'a|'}") && selects("{zone=~'.*'}"));
    assert_false(selects("{zone!=''}") || selects("{zone=~'.+'}") || selects("{region=''}"));
}

TEST(reads_quotes_and_escapes)
{
    assert_true(selects("{\"k8s.pod\"=\"\\u00e9\\\"'\\\\\\n\"}"));
    assert_true(selects("{k8s.pod='\\xc3\\251\"\\'\\134\\U0000000a'}"));
    assert_true(selects("{`k8s.pod`=`é\"'\\\n`}"));
    assert_true(selects("{'with space'=~`\\d`}"));
}

TEST(takes_a_word_before_the_braces_for_a_type)
{
    assert_true(selects("memory:inuse_space:bytes::{region!=''}") && selects("memory:inuse_space:bytes:::delta"));
    assert_true(selects("memory{}"));
    assert_false(selects("memory:alloc_space:bytes::{}") || selects("process_cpu"));
}

TEST(says_where_the_fault_is)
{
    assert_refused("{a=b}", "column 4 of the selector: expected a value in quotes");
    assert_refused("{a=\"b}", "column 4 of the selector: this quote is never closed");
    assert_refused("{a='b'", "column 7 of the selector: expected ',' or '}'");
    assert_refused("{a='b' c='d'}", "column 8");
    assert_refused("{a ! = 'b'}", "column 4 of the selector: expected =, !=");
    assert_refused("{,}", "column 2 of the selector: expected the name");
    assert_refused("{1a='b'}", "expected the name");
    assert_refused("{a='\\d'}", "column 5 of the selector: an unknown escape");
    assert_refused("{a='\\ud800'}", "unknown escape");
    assert_refused("{a='\\400'}", "unknown escape");
    assert_refused("{a='\\x00'}", "NUL");
    assert_refused("{a=~'('}", "column 5 of the selector");
    assert_refused("a='b'", "expected '{'");
    assert_refused("{}x", "nothing may follow");
}

TEST(has_limits)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "{");
    for (int i = 0; i <= SELECTOR_MAX_MATCHERS; i++)
        buffer_printf(&text, "a='',");
    assert_refused(buffer_string(&text), "64 conditions at most");
    buffer_printf(&text, "%*s", (int)SELECTOR_MAX_BYTES, "}");
    assert_refused(buffer_string(&text), "bytes at most");
}

RUN_TESTS(cmocka_unit_test(has_four_operators), cmocka_unit_test(takes_a_missing_label_for_an_empty_one),
          cmocka_unit_test(reads_quotes_and_escapes), cmocka_unit_test(takes_a_word_before_the_braces_for_a_type),
          cmocka_unit_test(says_where_the_fault_is), cmocka_unit_test(has_limits))
