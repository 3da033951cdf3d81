#include <pthread.h>

#include "../unit.h"
#include "hook/address_set.h"

static struct address_set set;

static const void *random_address(uint64_t *seed)
{
    return (const void *)(random_next(seed) >> 17 | 1);
}

/* Adds and removes the same addresses, and counts what is found of them. */
static void fill_and_empty(uint64_t seed, int count, int found[3])
{
    for (uint64_t i = 0, next = seed; i < (uint64_t)count; i++)
        address_set_add(&set, random_address(&next));
    for (int i = 0; i < count; i++) {
        const void *address = random_address(&seed);
        found[address_set_may_hold(&set, address) ? address_set_remove(&set, address) : ADDRESS_ABSENT]++;
    }
}

TEST(an_address_is_held_once)
{
    address_set_add(&set, &set);
    address_set_add(&set, &set);
    assert_int_equal(address_set_remove(&set, &set), ADDRESS_PRESENT);
    assert_int_equal(address_set_remove(&set, &set), ADDRESS_ABSENT);
    assert_false(address_set_may_hold(&set, &set));
}

static void *work(void *found)
{
    for (int round = 0; round < 10; round++)
        fill_and_empty((uint64_t)((int *)found)[3], 20000, found);
    return NULL;
}

TEST(threads_lose_nothing)
{
    pthread_t threads[4];
    int found[4][4] = {{[3] = 1}, {[3] = 2}, {[3] = 3}, {[3] = 4}}; /* the last is the seed */
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, found[i]), 0);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(found[i][ADDRESS_PRESENT], 200000);
    }
    for (size_t bucket = 0; bucket < ADDRESS_BUCKETS; bucket++)
        assert_int_equal(set.taken[bucket], 0);
    for (size_t region = 0; region < ADDRESS_REGIONS; region++)
        assert_int_equal(set.counts[region], 0);
}

TEST(what_has_no_room_is_never_called_absent)
{
    int found[3] = {0};
    fill_and_empty(1, 1200000, found);
    assert_int_equal(found[ADDRESS_ABSENT], 0);
    assert_in_range(found[ADDRESS_UNSURE], 200000, 300000);
}

RUN_TESTS(cmocka_unit_test(an_address_is_held_once), cmocka_unit_test(threads_lose_nothing),
          cmocka_unit_test(what_has_no_room_is_never_called_absent))
