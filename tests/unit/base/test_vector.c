#include "../unit.h"
#include "base/vector.h"

static int compare_integers(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(keeps_its_items_as_it_grows_and_sorts_them)
{
    CLEANUP(vector_deinit) VECTOR(int) numbers = {0};
    for (int i = 0; i < 1000; i++)
        assert_true(VECTOR_PUSH(&numbers, i * 7 % 1000));
    assert_int_equal(numbers.items[999], 993);

    VECTOR_SORT(&numbers, compare_integers);
    int expected = 0;
    VECTOR_EACH(number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
}

TEST(is_empty_and_usable_after_deinit)
{
    CLEANUP(vector_deinit) VECTOR(int) numbers = {0};
    assert_true(VECTOR_PUSH(&numbers, 1));
    vector_deinit(&numbers);
    VECTOR_SORT(&numbers, compare_integers);
    VECTOR_EACH(number, &numbers)
        fail();
    assert_true(VECTOR_PUSH(&numbers, 2));
    assert_int_equal(numbers.count, 1);
}

TEST(reserved_room_does_not_move)
{
    CLEANUP(vector_deinit) VECTOR(int) numbers = {0};
    assert_true(VECTOR_RESERVE(&numbers, 500));
    const int *items = numbers.items;
    for (int i = 0; i < 500; i++)
        assert_true(VECTOR_PUSH(&numbers, i));
    assert_ptr_equal(numbers.items, items);
}

TEST(a_count_that_overflows_changes_nothing)
{
    CLEANUP(vector_deinit) VECTOR(int) numbers = {0};
    assert_true(VECTOR_PUSH(&numbers, 5));
    size_t capacity = numbers.capacity;
    assert_false(VECTOR_RESERVE(&numbers, SIZE_MAX));
    assert_int_equal(numbers.capacity, capacity);
    assert_int_equal(numbers.items[0], 5);
}

RUN_TESTS(cmocka_unit_test(keeps_its_items_as_it_grows_and_sorts_them),
          cmocka_unit_test(is_empty_and_usable_after_deinit), cmocka_unit_test(reserved_room_does_not_move),
          cmocka_unit_test(a_count_that_overflows_changes_nothing))
