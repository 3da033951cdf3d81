#include <errno.h>

#include "../unit.h"
#include "base/warnings.h"

TEST(wrapping_adds_context_and_keeps_the_code)
{
    struct error *error = error_wrap(error_system(ENOENT, "open %s", "100%s"), "step %d", 2);
    assert_string_equal(error->message, "step 2: open 100%s: No such file or directory");
    assert_int_equal(error->code, ENOENT);
    error_free(error);
    assert_null(error_wrap(NULL, "nothing"));
}

TEST(the_error_for_no_memory_outlives_its_owners)
{
    error_free(error_no_memory());
    assert_error(error_wrap(error_no_memory(), "reading"), "reading: out of memory");
    assert_int_equal(error_no_memory()->code, ENOMEM);
}

static struct error *take_steps(struct error *first, bool allocated, int *steps_ret)
{
    *steps_ret = 0;
    TRY(first);
    *steps_ret = 1;
    TRY_ALLOC(allocated);
    *steps_ret = 2;
    return NULL;
}

TEST(try_returns_at_the_first_failure)
{
    int steps;
    assert_error(take_steps(error_new("first"), false, &steps), "first");
    assert_int_equal(steps, 0);
    assert_error(take_steps(NULL, false, &steps), "out of memory");
    assert_int_equal(steps, 1);
    assert_ok(take_steps(NULL, true, &steps));
    assert_int_equal(steps, 2);
}

TEST(warnings_past_the_limit_are_counted)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    for (int i = 0; i < WARNINGS_KEPT + 5; i++)
        warnings_add(&warnings, "number %d", i);
    assert_int_equal(warnings.count, WARNINGS_KEPT);
    assert_string_equal(warnings.messages[1], "number 1");
    assert_int_equal(warnings.omitted, 5);
}

RUN_TESTS(cmocka_unit_test(wrapping_adds_context_and_keeps_the_code),
          cmocka_unit_test(the_error_for_no_memory_outlives_its_owners),
          cmocka_unit_test(try_returns_at_the_first_failure), cmocka_unit_test(warnings_past_the_limit_are_counted))
