#include "../unit.h"

#include "record/hit_scale.h"

TEST(each_stretch_is_scaled_by_its_own_share)
{
    struct hit_scale scale = {0};
    hit_scale_update(&scale, (struct hit_times){1000, 5});
    assert_int_equal(hit_scale_weigh(&scale, 700), 700);
    assert_false(scale.is_scaled);

    hit_scale_update(&scale, (struct hit_times){1500, 505});
    assert_int_equal(hit_scale_weigh(&scale, 700), 1400);

    hit_scale_update(&scale, (struct hit_times){2500, 490}); /* a reading may fall a little short of the last */
    assert_int_equal(hit_scale_weigh(&scale, 700), 700);
    assert_true(scale.is_scaled);
}

TEST(a_stretch_without_a_turn_goes_to_the_next)
{
    struct hit_scale scale = {0};
    hit_scale_update(&scale, (struct hit_times){0, 1000});
    hit_scale_update(&scale, (struct hit_times){500, 1500});
    assert_int_equal(hit_scale_weigh(&scale, 10), 40);
}

TEST(an_event_that_never_had_a_counter_is_not_taken_for_zero)
{
    CLEANUP(pmu_machine_deinit) struct pmu_machine machine = {0};
    CLEANUP(event_list_deinit) struct event_list list = {0};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    assert_ok(event_list_add(&list, &machine, text_of("cycles,instructions,branches,cache-misses"),
                             &(struct event_options){.period = 1}));
    const struct hit_times times[] = {{1000, 0}, {250, 750}, {0, 1000}, {0, 0}};
    hit_times_warn(&list, times, ARRAY_SIZE(times), &warnings);
    assert_int_equal(warnings.count, 2);
    assert_true(string_starts_with(warnings.messages[0], "not counted"));
    assert_string_equal(strrchr(warnings.messages[0], ':'), ": branches");
    assert_string_equal(strrchr(warnings.messages[1], ':'), ": instructions 25%");
}

TEST(a_pinned_event_that_was_stopped_is_named_and_not_scaled)
{
    CLEANUP(pmu_machine_deinit) struct pmu_machine machine = {0};
    CLEANUP(event_list_deinit) struct event_list list = {0};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    assert_ok(event_list_add(&list, &machine, text_of("cycles:D"), &(struct event_options){.period = 1}));
    struct hit_times times = {250, 750, .is_evicted = true};
    struct hit_scale scale = {0};
    hit_scale_update(&scale, times);
    assert_int_equal(hit_scale_weigh(&scale, 10), 10);
    hit_times_warn(&list, &times, 1, &warnings);
    assert_int_equal(warnings.count, 1);
    assert_true(string_starts_with(warnings.messages[0], "cycles:D was stopped"));
}

RUN_TESTS(cmocka_unit_test(a_pinned_event_that_was_stopped_is_named_and_not_scaled),
          cmocka_unit_test(each_stretch_is_scaled_by_its_own_share),
          cmocka_unit_test(a_stretch_without_a_turn_goes_to_the_next),
          cmocka_unit_test(an_event_that_never_had_a_counter_is_not_taken_for_zero))
