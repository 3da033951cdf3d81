#include "../unit.h"
#include "base/clock.h"
#include "record/gil_blame.h"

#define MS MILLISECOND_NS

enum {
    PID = 7,
    GIL = 0x9000,
    HOG = 1, /* each is a thread, and its stack */
    OTHER,
    WAKER,
};

static void scene_deinit(struct gil_blame *blame)
{
    gil_blame_deinit(blame);
    profile_destroy(blame->profile);
}

static struct gil_blame scene_of(void)
{
    struct gil_blame blame = {.period_ns = MS};
    assert_ok(profile_create(&blame.profile));
    return blame;
}

static void see(struct gil_blame *blame, struct gil_sighting sighting)
{
    assert_ok(gil_blame_add_sighting(blame, PID, GIL, sighting));
}

static void tick(struct gil_blame *blame, uint32_t holder, uint64_t time_ns)
{
    see(blame, (struct gil_sighting){time_ns, time_ns, {holder, holder}});
}

static void wait_for(struct gil_blame *blame, uint64_t begin_ns, uint64_t length_ns, uint32_t waker)
{
    struct gil_wait wait = {begin_ns, length_ns, length_ns, .waker = {waker, waker}};
    assert_ok(gil_blame_add_wait(blame, PID, GIL, wait));
}

static uint64_t blame_of(const struct gil_blame *blame, uint32_t stack)
{
    double total = 0;
    VECTOR_EACH(sample, &blame->profile->samples)
        total += sample->stack == stack ? sample->weight : 0;
    return (uint64_t)total;
}

TEST(waits_that_time_out_are_shared_as_the_lock_was_held)
{
    CLEANUP(scene_deinit) struct gil_blame blame = scene_of();
    for (uint64_t now = 1; now <= 5000; now++) {
        tick(&blame, now % 5 == 0 ? OTHER : HOG, now * MS);
        if (now % 5 == 0)
            wait_for(&blame, (now - 5) * MS, 5 * MS, now % 10 ? 0 : WAKER);
    }
    assert_int_equal(blame_of(&blame, HOG) + blame_of(&blame, OTHER), 5000 * MS);
    assert_in_range(blame_of(&blame, OTHER), 850 * MS, 1150 * MS);
}

TEST(a_holder_that_is_blocked_is_charged_when_that_is_reported)
{
    CLEANUP(scene_deinit) struct gil_blame blame = scene_of();
    see(&blame, (struct gil_sighting){0, 200 * MS, {HOG, HOG}, .goes_on = true});
    for (uint64_t now = 200; now < 700; now += 5)
        wait_for(&blame, now * MS + 1, 5 * MS - 1, 0);
    assert_int_equal(blame.profile->samples.count, 0);
    see(&blame, (struct gil_sighting){200 * MS, 700 * MS, {HOG}, .extends = true});
    assert_int_equal(blame_of(&blame, HOG), 100 * (5 * MS - 1));
}

TEST(a_piece_without_its_beginning_has_no_stack_to_blame)
{
    CLEANUP(scene_deinit) struct gil_blame blame = scene_of();
    wait_for(&blame, 300 * MS, 5 * MS, 0);
    tick(&blame, OTHER, 100 * MS);
    see(&blame, (struct gil_sighting){200 * MS, 700 * MS, {HOG}, .extends = true});
    assert_ok(gil_blame_end_process(&blame, PID));
    assert_int_equal(blame.profile->samples.count, 0);
    assert_int_equal(blame.locks.count, 0);
}

TEST(without_a_sample_near_it_a_wait_goes_to_its_waker_or_to_nobody)
{
    CLEANUP(scene_deinit) struct gil_blame blame = scene_of();
    wait_for(&blame, 10 * MS, 300, WAKER);
    wait_for(&blame, 20 * MS, 500, 0);
    tick(&blame, HOG, 90 * MS);
    assert_int_equal(blame.profile->samples.count, 1);
    assert_int_equal(blame_of(&blame, WAKER), 300);
}

TEST(the_holder_of_another_lock_is_not_charged)
{
    CLEANUP(scene_deinit) struct gil_blame blame = scene_of();
    wait_for(&blame, 0, 5 * MS, 0);
    struct gil_sighting sighting = {0, 5 * MS, {OTHER, OTHER}, .goes_on = true};
    assert_ok(gil_blame_add_sighting(&blame, PID + 1, GIL, sighting));
    assert_ok(gil_blame_add_sighting(&blame, PID, GIL + 0x1000, sighting));
    tick(&blame, HOG, 6 * MS);
    assert_int_equal(blame_of(&blame, HOG), 5 * MS);
}

TEST(a_long_wait_is_divided_among_its_holders)
{
    CLEANUP(scene_deinit) struct gil_blame blame = scene_of();
    wait_for(&blame, 0, 0, 0);
    for (uint64_t now = 1; now <= 3000; now++)
        tick(&blame, now <= 2900 ? HOG : OTHER, now * MS);
    wait_for(&blame, 2600 * MS, 400 * MS, WAKER);
    assert_in_range(blame_of(&blame, OTHER), 90 * MS, 110 * MS);
    assert_int_equal(blame_of(&blame, HOG) + blame_of(&blame, OTHER), 400 * MS);
}

RUN_TESTS(cmocka_unit_test(waits_that_time_out_are_shared_as_the_lock_was_held),
          cmocka_unit_test(a_holder_that_is_blocked_is_charged_when_that_is_reported),
          cmocka_unit_test(a_piece_without_its_beginning_has_no_stack_to_blame),
          cmocka_unit_test(without_a_sample_near_it_a_wait_goes_to_its_waker_or_to_nobody),
          cmocka_unit_test(the_holder_of_another_lock_is_not_charged),
          cmocka_unit_test(a_long_wait_is_divided_among_its_holders))
