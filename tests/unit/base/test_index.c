#include "../unit.h"
#include "base/index.h"

enum {
    ROWS = 3000,
    HASHES = 100
};

/* Few hashes, at the table's end so that probes wrap round. */
static uint64_t hash_of(uint32_t row)
{
    return UINT64_MAX - row % HASHES;
}

TEST(an_empty_index_finds_nothing)
{
    struct index index = {0};
    struct index_probe probe = index_probe(&index, 5);
    uint32_t row;
    assert_false(index_next(&index, &probe, &row));
}

TEST(gives_each_row_of_a_hash_once)
{
    CLEANUP(index_deinit) struct index index = {0};
    for (uint32_t row = 0; row < ROWS; row++)
        assert_true(index_add(&index, hash_of(row), row));

    int times_found[ROWS] = {0};
    for (uint32_t first = 0, row; first < HASHES; first++) {
        for (struct index_probe probe = index_probe(&index, hash_of(first)); index_next(&index, &probe, &row);) {
            assert_int_equal(row % HASHES, first);
            times_found[row]++;
        }
    }
    for (uint32_t row = 0; row < ROWS; row++)
        assert_int_equal(times_found[row], 1);
}

TEST(refuses_a_row_that_it_cannot_hold)
{
    CLEANUP(index_deinit) struct index index = {0};
    assert_false(index_add(&index, 1, UINT32_MAX));
    assert_int_equal(index.count, 0);
}

RUN_TESTS(cmocka_unit_test(an_empty_index_finds_nothing), cmocka_unit_test(gives_each_row_of_a_hash_once),
          cmocka_unit_test(refuses_a_row_that_it_cannot_hold))
