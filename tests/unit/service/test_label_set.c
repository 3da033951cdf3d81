#include "../unit.h"
#include "service/label_set.h"

static void put(struct label_set *set, const char *name, const char *value)
{
    assert_ok(label_set_put(set, text_of(name), text_of(value)));
}

static void assert_described(const struct label_set *set, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    label_set_describe(&text, set);
    assert_string_equal(buffer_string(&text), expected);
}

TEST(labels_are_sorted_replaced_and_removed)
{
    CLEANUP(label_set_deinit) struct label_set set = {0};
    assert_described(&set, "{}");
    put(&set, "b", "1");
    put(&set, "c", "\"\n");
    put(&set, "a", "2");
    put(&set, "b", "3");
    assert_described(&set, "{a=\"2\", b=\"3\", c=\"\\\"\\u000a\"}");
    put(&set, "b", "");
    put(&set, "absent", "");
    put(&set, "c", label_set_get(&set, "a"));
    put(&set, "a", label_set_get(&set, "a"));
    assert_described(&set, "{a=\"2\", c=\"2\"}");
    assert_string_equal(label_set_get(&set, "b"), "");
}

TEST(a_text_ends_at_its_first_nul)
{
    CLEANUP(label_set_deinit) struct label_set set = {0};
    assert_ok(label_set_put(&set, (struct text){"a\0b", 3}, (struct text){"x\0y", 3}));
    assert_ok(label_set_put(&set, text_of("empty"), (struct text){"\0y", 2}));
    assert_described(&set, "{a=\"x\"}");
}

TEST(sets_are_equal_whatever_the_order_of_putting)
{
    CLEANUP(label_set_deinit) struct label_set first = {0}, second = {0};
    put(&first, "a", "1");
    put(&first, "b", "2");
    put(&second, "b", "2");
    assert_true(label_set_compare(&first, &second) < 0);
    assert_int_not_equal(label_set_hash(&first), label_set_hash(&second));
    assert_ok(label_set_put_all(&second, &first));
    assert_int_equal(label_set_compare(&first, &second), 0);
    assert_int_equal(label_set_hash(&first), label_set_hash(&second));
}

RUN_TESTS(cmocka_unit_test(labels_are_sorted_replaced_and_removed), cmocka_unit_test(a_text_ends_at_its_first_nul),
          cmocka_unit_test(sets_are_equal_whatever_the_order_of_putting))
