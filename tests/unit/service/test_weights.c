#include "../unit.h"
#include "service/store/weights.h"

static void assert_round_trip(const struct weights *weights, size_t max_bytes)
{
    CLEANUP(buffer_deinit) struct buffer blob = {0};
    weights_encode(weights, &blob);
    assert_in_range(blob.length, 1, max_bytes);
    CLEANUP(weights_deinit) struct weights read = {0};
    struct cursor rest = cursor_of(blob.bytes, blob.length);
    assert_ok(weights_decode(&rest, &read));
    assert_true(!cursor_left(&rest) && read.generation == weights->generation);
    assert_int_equal(read.stacks.count, weights->stacks.count);
    assert_memory_equal(read.stacks.items, weights->stacks.items, read.stacks.count * sizeof(struct weight));

    rest = cursor_of(blob.bytes, blob.length - 1);
    assert_error(weights_decode(&rest, &read), "damaged");
}

static uint64_t random_of_bits(uint64_t *seed, uint64_t max_bits)
{
    return random_next(seed) % WEIGHT_MAX >> (63 - random_below(seed, max_bits + 1));
}

TEST(numbers_of_any_size_come_back)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        CLEANUP(weights_deinit) struct weights weights = {.generation = random_next(&seed)};
        uint64_t bits = random_below(&seed, 64), count = 1 + random_below(&seed, 40), stack = 0;
        for (uint64_t i = 0; i < count; i++) {
            stack += (i > 0) + random_of_bits(&seed, 26);
            struct weight weight = {stack, 1 + random_of_bits(&seed, bits), 1 + random_of_bits(&seed, 63 - bits)};
            assert_true(VECTOR_PUSH(&weights.stacks, weight));
        }
        assert_round_trip(&weights, SIZE_MAX);
    }
}

TEST(samples_of_one_period_take_less_than_two_bytes_a_stack)
{
    uint64_t seed = 1;
    CLEANUP(weights_deinit) struct weights weights = {.generation = 1};
    for (uint64_t stack = 1000000; weights.stacks.count < 300; stack += 1 + random_below(&seed, 400)) {
        uint64_t samples = 1 + random_of_bits(&seed, 4);
        assert_true(VECTOR_PUSH(&weights.stacks, (struct weight){stack, samples * 52631579, samples}));
    }
    assert_round_trip(&weights, 500);
}

RUN_TESTS(cmocka_unit_test(numbers_of_any_size_come_back),
          cmocka_unit_test(samples_of_one_period_take_less_than_two_bytes_a_stack))
