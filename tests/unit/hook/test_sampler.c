#include <math.h>
#include <pthread.h>

#include "../unit.h"
#include "hook/sampler.h"

enum {
    INTERVAL = 4096,
};

static bool samples(size_t size)
{
    if (sampler_skips(size))
        return false;
    enum sampler_verdict verdict = sampler_enter(size);
    sampler_leave();
    return verdict == SAMPLER_CHOSEN;
}

static void restart(uint64_t interval_bytes)
{
    sampler_start(interval_bytes);
    sampler_forked();
}

/* Within six deviations. */
static void expect_hits(int hits, int trials, size_t size)
{
    double chance = -expm1(-(double)size / INTERVAL);
    if (fabs(hits - trials * chance) > 6 * sqrt(trials * chance * (1 - chance)) + 1)
        fail_msg("%d of %d blocks of %zu bytes were sampled, not %.0f", hits, trials, size, trials * chance);
}

TEST(sizes_in_a_fixed_order_each_have_their_chance)
{
    static const size_t sizes[] = {0, 1, 16, 1000, INTERVAL, 3 * INTERVAL, 8 * INTERVAL, SIZE_MAX};
    int hits[ARRAY_SIZE(sizes)] = {0}, trials = 200000;
    restart(INTERVAL);
    for (int trial = 0; trial < trials; trial++)
        for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
            hits[i] += samples(sizes[i]);
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        expect_hits(hits[i], trials, sizes[i]);
}

static void *allocate_once(void *hits)
{
    *(int *)hits += samples(1000);
    return NULL;
}

TEST(the_first_block_of_a_thread_or_a_child_has_the_same_chance)
{
    int in_threads = 0, in_children = 0, trials = 1000;
    restart(INTERVAL);
    for (int trial = 0; trial < trials; trial++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, allocate_once, &in_threads), 0);
        pthread_join(thread, NULL);
        sampler_forked();
        allocate_once(&in_children);
    }
    expect_hits(in_threads, trials, 1000);
    expect_hits(in_children, trials, 1000);
}

TEST(nothing_is_sampled_inside_another_call)
{
    restart(UINT64_MAX);
    assert_int_equal(sampler_enter(0), SAMPLER_SKIPPED);
    assert_false(sampler_skips(1));
    assert_int_equal(sampler_enter(SIZE_MAX), SAMPLER_NESTED);
    sampler_leave();
    assert_true(sampler_skips(1));
}

TEST(without_an_interval_even_empty_blocks_are_sampled)
{
    restart(0);
    assert_true(samples(0) && samples(1) && samples(0));
}

RUN_TESTS(cmocka_unit_test(sizes_in_a_fixed_order_each_have_their_chance),
          cmocka_unit_test(the_first_block_of_a_thread_or_a_child_has_the_same_chance),
          cmocka_unit_test(nothing_is_sampled_inside_another_call),
          cmocka_unit_test(without_an_interval_even_empty_blocks_are_sampled))
