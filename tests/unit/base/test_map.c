#include "../unit.h"
#include "base/map.h"

#define MAX_KEYS 200

/* A map, and the plain array that it must agree with. */
struct model {
    struct map map;
    size_t key_count;
    uint64_t keys[MAX_KEYS];
    void *values[MAX_KEYS];
    int tokens[7]; /* what the values point at */
};

static void assert_agrees(struct model *model)
{
    size_t present = 0, visited = 0;
    for (size_t i = 0; i < model->key_count; i++) {
        assert_ptr_equal(map_get(&model->map, model->keys[i]), model->values[i]);
        present += model->values[i] != NULL;
    }
    MAP_EACH(entry, &model->map)
        visited++;
    assert_int_equal(model->map.count, present);
    assert_int_equal(visited, present);
}

static bool is_same(void *value, void *context)
{
    return value == context;
}

static void change_at_random(struct model *model, uint64_t *seed)
{
    size_t key = random_below(seed, model->key_count), choice = random_below(seed, 40);
    void *value = &model->tokens[random_below(seed, ARRAY_SIZE(model->tokens))];
    if (choice == 0) {
        map_remove_if(&model->map, is_same, value);
        for (size_t i = 0; i < model->key_count; i++)
            model->values[i] = model->values[i] == value ? NULL : model->values[i];
    } else if (choice < 14) {
        assert_ptr_equal(map_remove(&model->map, model->keys[key]), model->values[key]);
        model->values[key] = NULL;
    } else {
        assert_true(map_put(&model->map, model->keys[key], value));
        model->values[key] = value;
    }
}

/* Most of the maps are small, where runs of entries often wrap round the table's end. */
TEST(agrees_with_an_array_through_puts_and_removals)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct model model = {.key_count = round % 10 ? 14 : MAX_KEYS, .keys = {0, UINT64_MAX}};
        for (size_t i = 2; i < model.key_count; i++)
            model.keys[i] = random_next(&seed);
        for (int step = 0; step < 500; step++) {
            change_at_random(&model, &seed);
            assert_agrees(&model);
        }
        map_deinit(&model.map);
    }
}

static bool free_and_count(void *value, void *context)
{
    free(value);
    ++*(size_t *)context;
    return true;
}

TEST(a_dropped_value_is_seen_once)
{
    CLEANUP(map_deinit) struct map map = {0};
    for (uint64_t key = 0; key < 1000; key++)
        assert_true(map_put(&map, key << 12, malloc(1)));
    size_t dropped = 0;
    map_remove_if(&map, free_and_count, &dropped);
    assert_int_equal(dropped, 1000);
    assert_int_equal(map.count, 0);
}

RUN_TESTS(cmocka_unit_test(agrees_with_an_array_through_puts_and_removals),
          cmocka_unit_test(a_dropped_value_is_seen_once))
