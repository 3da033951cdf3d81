#include "analysis/basic_blocks.h"
#include "unit.h"

#define BLOCK(next_block, target_block, ...)                        \
    {                                                               \
        .next = (next_block), .target = (target_block), __VA_ARGS__ \
    }

static void assert_raised(struct basic_block *blocks, const double *expected, size_t count)
{
    assert_ok(basic_blocks_raise(blocks, count));
    for (size_t i = 0; i < count; i++)
        assert_float_equal(blocks[i].count, expected[i], 0);
}

TEST(a_loop_s_test_runs_as_often_as_its_busy_arm_and_the_idle_arm_stays_idle)
{
    struct basic_block blocks[] = {
        BLOCK(1, NO_BLOCK, .is_entry = true, .count = 1),
        BLOCK(2, 3),                      /* if */
        BLOCK(NO_BLOCK, 4, .count = 100), /* then */
        BLOCK(4, NO_BLOCK),               /* else */
        BLOCK(5, 1, .count = 20),         /* while */
        BLOCK(NO_BLOCK, NO_BLOCK),
    };
    assert_raised(blocks, (const double[]){1, 100, 100, 0, 100, 0}, ARRAY_SIZE(blocks));
}

TEST(padding_is_no_way_in_and_a_jump_out_is_a_way_out)
{
    struct basic_block blocks[] = {
        BLOCK(NO_BLOCK, 2, .is_entry = true),
        BLOCK(2, NO_BLOCK),
        BLOCK(3, NO_BLOCK, .may_leave = true, .count = 9),
        BLOCK(NO_BLOCK, NO_BLOCK),
    };
    assert_raised(blocks, (const double[]){9, 0, 9, 0}, ARRAY_SIZE(blocks));
}

TEST(a_function_s_entry_has_its_callers_as_another_way_in)
{
    struct basic_block blocks[] = {
        BLOCK(1, 2, .is_entry = true, .count = 50),
        BLOCK(NO_BLOCK, 0, .count = 2),
        BLOCK(NO_BLOCK, NO_BLOCK),
    };
    assert_raised(blocks, (const double[]){50, 2, 0}, ARRAY_SIZE(blocks));
}

RUN_TESTS(cmocka_unit_test(a_loop_s_test_runs_as_often_as_its_busy_arm_and_the_idle_arm_stays_idle),
          cmocka_unit_test(padding_is_no_way_in_and_a_jump_out_is_a_way_out),
          cmocka_unit_test(a_function_s_entry_has_its_callers_as_another_way_in))
