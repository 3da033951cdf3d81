#include "../unit.h"

#include "process/address_space.h"

#define BINARY(number) ((struct binary *)&binaries[number])
static char binaries[4];

static bool map(struct address_space *space, uint64_t start, uint64_t end, uint64_t file_offset, int binary,
                uint64_t time_ns)
{
    bool replaced;
    assert_ok(address_space_map(space, (struct mapping){start, end, file_offset, time_ns, BINARY(binary)}, &replaced));
    return replaced;
}

TEST(announcing_the_same_code_again_changes_nothing)
{
    CLEANUP(address_space_deinit) struct address_space space = {0};
    assert_false(map(&space, 0x1000, 0x5000, 0, 0, 10));
    assert_false(map(&space, 0x2000, 0x3000, 0x1000, 0, 20));
    assert_int_equal(space.mappings.count, 1);
    assert_int_equal(address_space_find(&space, 0x2000)->mapped_ns, 10);
}

TEST(the_same_file_at_another_offset_is_other_code)
{
    CLEANUP(address_space_deinit) struct address_space space = {0};
    map(&space, 0x1000, 0x5000, 0, 0, 10);
    assert_true(map(&space, 0x2000, 0x3000, 0, 0, 20));
    assert_true(address_space_find(&space, 0x2000)->replaced_another);
    assert_false(address_space_find(&space, 0x3000)->replaced_another);
}

TEST(past_the_limit_a_mapping_still_hides_what_it_replaced)
{
    CLEANUP(address_space_deinit) struct address_space space = {0};
    for (uint64_t i = 0; i < MAPPING_LIMIT + 10; i++)
        map(&space, i * 16, i * 16 + 8, 0, 0, 1);
    assert_int_equal(space.mappings.count, MAPPING_LIMIT);
    assert_true(map(&space, 2, 4, 0, 1, 2));
    assert_null(address_space_find(&space, 2));
    assert_true(space.mappings.count <= MAPPING_LIMIT);
}

TEST(random_mappings_agree_with_a_table_of_addresses)
{
    enum {
        SIZE = 96
    };
    for (uint64_t seed = 0, run = 0; run < 50; run++) {
        struct {
            struct binary *binary;
            uint64_t file_offset;
        } model[SIZE] = {0};
        CLEANUP(address_space_deinit) struct address_space space = {0};
        CLEANUP(address_space_deinit) struct address_space copy = {0};
        for (int step = 0; step < 40; step++) {
            uint64_t start = random_below(&seed, SIZE - 16), end = start + random_below(&seed, 16);
            uint64_t file_offset = start + random_below(&seed, 2);
            int binary = (int)random_below(&seed, 2);
            bool differs = false;
            for (uint64_t at = start; at < end; at++) {
                differs |= model[at].binary &&
                           (model[at].binary != BINARY(binary) || model[at].file_offset != file_offset + at - start);
                model[at].binary = BINARY(binary);
                model[at].file_offset = file_offset + at - start;
            }
            assert_int_equal(map(&space, start, end, file_offset, binary, 1), differs);

            assert_ok(address_space_copy(&copy, &space));
            for (uint64_t at = 0; at < SIZE; at++) {
                const struct mapping *found = address_space_find(&copy, at);
                assert_ptr_equal(found ? found->binary : NULL, model[at].binary);
                assert_int_equal(found ? found->file_offset + at - found->start : 0, model[at].file_offset);
            }
        }
    }
}

RUN_TESTS(cmocka_unit_test(announcing_the_same_code_again_changes_nothing),
          cmocka_unit_test(the_same_file_at_another_offset_is_other_code),
          cmocka_unit_test(past_the_limit_a_mapping_still_hides_what_it_replaced),
          cmocka_unit_test(random_mappings_agree_with_a_table_of_addresses))
