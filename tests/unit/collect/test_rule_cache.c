#include "../cache_memory.h"

#include <pthread.h>

enum {
    REGION_BYTES = 4 * RULE_BLOCK_BYTES
};

static struct rule rule_with(int32_t offset)
{
    return (struct rule){.kind = RULE_CFA, .offset = offset};
}

static void install_one(struct test_cache *cache, uint32_t file_id, uint64_t block, int32_t offset)
{
    struct rule_row row = {block * RULE_BLOCK_BYTES, rule_with(offset)};
    rule_cache_install(cache->writer, file_id, &row, 1, row.elf_vaddr + RULE_BLOCK_BYTES, INSTALL_ALWAYS);
}

TEST(every_address_gets_the_rule_of_its_row)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    for (uint64_t seed = 1, run = 0; run < 300; run++) {
        /* From one row for the whole region to blocks that need several ways. */
        uint64_t start = random_below(&seed, 8) * REGION_BYTES, spacing = 3 + random_below(&seed, run % 2 ? 8 : 2000);
        struct rule_row rows[REGION_BYTES];
        int32_t expected[REGION_BYTES];
        size_t count = 0;
        for (size_t at = 0; at < REGION_BYTES; at++) {
            if (at == 0 || random_below(&seed, spacing) == 0)
                rows[count++] = (struct rule_row){start + at, rule_with(1 + (int32_t)random_below(&seed, 500))};
            expected[at] = rows[count - 1].rule.offset;
        }
        rule_cache_install(cache->writer, 7, rows, count, start + REGION_BYTES, INSTALL_ALWAYS);
        for (size_t at = 0; at < REGION_BYTES; at++)
            assert_int_equal(test_cache_rule(cache, 7, start + at).offset, expected[at]);
        assert_int_equal(rule_cache_lookup(cache->writer, 8, start), RULE_ABSENT);
    }
}

TEST(a_known_miss_differs_from_an_absent_block)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    struct rule_row rows[] = {{0, rule_with(8)}, {100, {.kind = RULE_MISS}}};
    rule_cache_install(cache->writer, 1, rows, 2, RULE_BLOCK_BYTES, INSTALL_ALWAYS);
    assert_int_equal(rule_cache_lookup(cache->writer, 1, 99), RULE_PRESENT);
    assert_int_equal(rule_cache_lookup(cache->writer, 1, 100), RULE_UNUSABLE);
    assert_int_equal(rule_cache_lookup(cache->writer, 1, RULE_BLOCK_BYTES), RULE_ABSENT);
}

TEST(when_blocks_or_rules_run_out_the_answer_is_right_or_a_miss)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    int32_t blocks = 2 * CACHE_SETS * CACHE_WAYS, distinct = CACHE_RULES + 5000, found = 0;
    for (int32_t block = 0; block < blocks; block++)
        install_one(cache, 1, (uint64_t)block, block % distinct);
    for (int32_t block = 0; block < blocks; block++) {
        struct rule rule = test_cache_rule(cache, 1, (uint64_t)block * RULE_BLOCK_BYTES);
        found += rule.kind != RULE_MISS;
        assert_true(rule.kind == RULE_MISS || rule.offset == block % distinct);
    }
    assert_in_range(found, 1, blocks / 2);
}

TEST(new_rules_find_room_however_many_came_before)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    for (int32_t block = 0; block < 3 * CACHE_RULES; block++) {
        install_one(cache, 1, (uint64_t)block, block);
        struct rule rule = test_cache_rule(cache, 1, (uint64_t)block * RULE_BLOCK_BYTES);
        assert_true(rule.kind != RULE_MISS && rule.offset == block);
    }
}

TEST(a_guess_evicts_nothing_and_a_removed_file_makes_room)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    for (uint64_t way = 1; way <= CACHE_WAYS; way++)
        install_one(cache, 1, way * CACHE_SETS, 8);
    install_one(cache, 2, 77, 8);
    struct rule_row guess = {0, rule_with(16)};
    assert_false(rule_cache_has_room(cache->writer, 1, 0));
    rule_cache_install(cache->writer, 1, &guess, 1, RULE_BLOCK_BYTES, INSTALL_WHERE_FREE);
    assert_int_equal(rule_cache_lookup(cache->writer, 1, 0), RULE_ABSENT);

    rule_cache_remove_files(cache->writer, (uint32_t[]){3, 1}, 2);
    assert_int_equal(rule_cache_lookup(cache->writer, 2, UINT64_C(77) * RULE_BLOCK_BYTES), RULE_PRESENT);
    rule_cache_install(cache->writer, 1, &guess, 1, RULE_BLOCK_BYTES, INSTALL_WHERE_FREE);
    assert_int_equal(rule_cache_lookup(cache->writer, 1, 0), RULE_PRESENT);
}

struct race {
    struct test_cache *cache;
    bool over;
};

static void *churn_one_set(void *context)
{
    struct race *race = context;
    for (int32_t turn = 0; !__atomic_load_n(&race->over, __ATOMIC_RELAXED); turn = (turn + 1) % (CACHE_WAYS + 1))
        install_one(race->cache, 1, (uint64_t)turn * CACHE_SETS, 100 + turn);
    return NULL;
}

TEST(a_reader_never_sees_half_of_a_change)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    struct race race = {cache};
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, churn_one_set, &race), 0);
    size_t wrong = 0;
    for (uint64_t hits = 0, turn = 0; hits < 200000; turn = (turn + 1) % (CACHE_WAYS + 1)) {
        struct rule rule = test_cache_rule(cache, 1, turn * CACHE_SETS * RULE_BLOCK_BYTES);
        hits += rule.kind != RULE_MISS;
        wrong += rule.kind != RULE_MISS && rule.offset != 100 + (int32_t)turn;
    }
    __atomic_store_n(&race.over, true, __ATOMIC_RELAXED);
    pthread_join(writer, NULL);
    assert_int_equal(wrong, 0);
}

TEST(tables_of_every_size_find_their_mappings_and_no_others)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    for (size_t count = SPACE_MAPPINGS + 1; count-- > 0;) {
        struct space_snapshot snapshot = {.space_id = 5, .count = count};
        for (uint32_t i = 0; i < count; i++)
            snapshot.mappings[i] =
                (struct space_mapping){.start = 0x7f0000000000 + i * UINT64_C(32), .size = 16, .file_id = i};
        rule_cache_publish(cache->writer, &snapshot);
        assert_null(test_cache_mapping(cache, 5, 0x1000));
        for (uint64_t at = 0; at < (uint64_t)SPACE_MAPPINGS * 32; at++) {
            const struct space_mapping *found = test_cache_mapping(cache, 5, 0x7f0000000000 + at);
            assert_int_equal(found ? found->file_id : UINT32_MAX,
                             at % 32 < 16 && at / 32 < count ? at / 32 : UINT32_MAX);
        }
    }
}

TEST(the_oldest_table_makes_room_and_a_withdrawn_one_is_gone)
{
    CLEANUP(test_cache_destroy_pointer) struct test_cache *cache = test_cache_create();
    struct space_snapshot snapshot = {.exec_pages = 3, .count = 1, .mappings = {{.start = 0x1000, .size = 0x1000}}};
    for (uint64_t i = 0; i <= SPACE_WAYS; i++) {
        snapshot.space_id = 1 + i * SPACE_SETS;
        rule_cache_publish(cache->writer, &snapshot);
    }
    assert_false(rule_cache_knows_mapping(cache->writer, 1, 3, 0x1000));
    assert_true(rule_cache_knows_mapping(cache->writer, 1 + SPACE_SETS, 3, 0x1000));
    assert_false(rule_cache_knows_mapping(cache->writer, 1 + SPACE_SETS, 4, 0x1000));
    rule_cache_withdraw(cache->writer, 1 + SPACE_SETS);
    assert_null(test_cache_mapping(cache, 1 + SPACE_SETS, 0x1000));
    assert_non_null(test_cache_mapping(cache, snapshot.space_id, 0x1000));
    rule_cache_withdraw_all(cache->writer);
    assert_null(test_cache_mapping(cache, snapshot.space_id, 0x1000));
}

RUN_TESTS(cmocka_unit_test(every_address_gets_the_rule_of_its_row),
          cmocka_unit_test(a_known_miss_differs_from_an_absent_block),
          cmocka_unit_test(when_blocks_or_rules_run_out_the_answer_is_right_or_a_miss),
          cmocka_unit_test(new_rules_find_room_however_many_came_before),
          cmocka_unit_test(a_guess_evicts_nothing_and_a_removed_file_makes_room),
          cmocka_unit_test(a_reader_never_sees_half_of_a_change),
          cmocka_unit_test(tables_of_every_size_find_their_mappings_and_no_others),
          cmocka_unit_test(the_oldest_table_makes_room_and_a_withdrawn_one_is_gone))
