#include "../unit.h"
#include "base/radix.h"

struct item {
    uint64_t key;
    size_t number;
};

static int compare_items(const void *a, const void *b)
{
    const struct item *one = a, *other = b;
    return one->key != other->key ? COMPARE(one->key, other->key) : COMPARE(one->number, other->number);
}

TEST(sorts_keys_of_every_width_and_keeps_ties_in_order)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 640; round++) {
        struct item items[200], expected[200];
        size_t count = random_below(&seed, ARRAY_SIZE(items));
        uint64_t base = random_next(&seed);
        for (size_t i = 0; i < count; i++)
            items[i] = expected[i] = (struct item){.key = base + (random_next(&seed) >> round % 64), .number = i};
        qsort(expected, count, sizeof(*expected), compare_items);
        assert_true(radix_sort(items, count, sizeof(*items)));
        assert_memory_equal(items, expected, count * sizeof(*items));
    }
}

RUN_TESTS(cmocka_unit_test(sorts_keys_of_every_width_and_keeps_ties_in_order))
