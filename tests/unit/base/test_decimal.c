#include <math.h>

#include "../unit.h"
#include "base/decimal.h"

static void assert_written(double value, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    decimal_append(&buffer, value);
    assert_string_equal(buffer_string(&buffer), expected);
}

TEST(uses_the_fewest_digits_and_no_exponent)
{
    assert_written(0, "0");
    assert_written(-0.0, "0");
    assert_written(-12, "-12");
    assert_written(0x1p53, "9007199254740992");
    assert_written(1e20, "100000000000000000000");
    assert_written(274.321, "274.321");
    assert_written(-1e-9, "-0.000000001");
    assert_written(0.1 + 0.2, "0.30000000000000004");
}

TEST(any_value_reads_back)
{
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        CLEANUP(buffer_deinit) struct buffer buffer = {0};
        double value = ldexp((double)(int64_t)random_next(&seed), (int)random_below(&seed, 200) - 150);
        decimal_append(&buffer, value);
        assert_true(strtod(buffer_string(&buffer), NULL) == value);
        assert_null(strchr(buffer_string(&buffer), 'e'));
    }
}

RUN_TESTS(cmocka_unit_test(uses_the_fewest_digits_and_no_exponent), cmocka_unit_test(any_value_reads_back))
