#include "profile/merge.h"
#include "profile/reconcile.h"
#include "random_profile.h"

#define PROFILE CLEANUP(profile_destroy_pointer) struct profile *
#define MERGED CLEANUP(merged_deinit) struct merged

struct column {
    const char *name;
    enum metric_unit unit;
    double weight;
};

struct merged {
    struct profile *profile;
    struct metric_sources sources;
    struct warnings notes;
};

static void merged_deinit(struct merged *merged)
{
    profile_destroy(merged->profile);
    metric_sources_deinit(&merged->sources);
    warnings_deinit(&merged->notes);
}

/* A file with one sample for each column. */
#define ADD_FILE(merged, name, frequency_hz, ...) \
    add_file(merged, name, frequency_hz, (struct column[]){__VA_ARGS__, {0}})

static void add_file(struct merged *merged, const char *name, uint32_t frequency_hz, const struct column *columns)
{
    PROFILE file = empty_profile();
    file->info.frequency_hz = frequency_hz;
    for (; columns->name; columns++) {
        uint32_t row;
        assert_ok(
            profile_intern_metric(file, (struct profile_metric){string_row(file, columns->name), columns->unit}, &row));
        assert_ok(
            profile_add_sample(file, (struct profile_sample){.weight = columns->weight, .metric = (uint16_t)row}));
    }
    assert_ok(profile_merge(merged->profile, file));
    assert_ok(metric_sources_add(&merged->sources, name, merged->profile, file));
}

static void assert_totals(struct merged *merged, const char *wanted, const char *expected)
{
    assert_ok(reconcile_names(&merged->sources, &wanted, &merged->notes));
    const struct profile *profile = merged->profile;
    CLEANUP(buffer_deinit) struct buffer totals = {0};
    for (size_t row = 0; row < profile->metrics.count; row++) {
        double total = 0;
        VECTOR_EACH(sample, &profile->samples)
            total += sample->metric == row ? sample->weight : 0;
        buffer_printf(&totals, "%s%s=%.0f", row ? " " : "", profile_string(profile, profile->metrics.items[row].name),
                      total);
    }
    assert_string_equal(buffer_string(&totals), expected);
    assert_true(!wanted || profile_find_metric(profile, wanted) < profile->metrics.count);
}

TEST(cpu_time_adds_up_under_any_name_and_stays_the_default)
{
    MERGED merged = {empty_profile()};
    ADD_FILE(&merged, "a", 0, {"cpu-clock:u", UNIT_NANOSECONDS, 1}, {"faults", UNIT_COUNT, 7});
    ADD_FILE(&merged, "b", 0, {"samples", UNIT_COUNT, 5}, {"cpu", UNIT_NANOSECONDS, 20});
    ADD_FILE(&merged, "c", 1000, {"samples", UNIT_COUNT, 3});
    assert_totals(&merged, NULL, "cpu=3000021 faults=7 samples=5");
    assert_string_equal(merged.notes.messages[0], "taking 'cpu-clock:u' of a as 'cpu', and likewise for 1 more");
    assert_string_equal(reconcile_common_metric(&merged.sources), "cpu");
}

TEST(only_one_clock_of_a_file_counts)
{
    const char *const cases[][2] = {{NULL, "cpu=101 task-clock=20"}, {"task-clock", "cpu-clock=1 cpu=120"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        MERGED merged = {empty_profile()};
        ADD_FILE(&merged, "a", 0, {"cpu-clock", UNIT_NANOSECONDS, 1}, {"task-clock", UNIT_NANOSECONDS, 20});
        ADD_FILE(&merged, "b", 0, {"cpu", UNIT_NANOSECONDS, 100});
        assert_totals(&merged, cases[i][0], cases[i][1]);
    }
}

TEST(counts_become_time_only_when_their_rates_differ)
{
    MERGED merged = {empty_profile()};
    ADD_FILE(&merged, "a", 100, {"samples", UNIT_COUNT, 1});
    ADD_FILE(&merged, "b", 100, {"samples", UNIT_COUNT, 2});
    assert_totals(&merged, NULL, "samples=3");
    ADD_FILE(&merged, "c", 1000, {"samples", UNIT_COUNT, 4});
    assert_totals(&merged, "samples", "samples=7");
    assert_totals(&merged, NULL, "cpu=34000000");
}

TEST(an_event_takes_in_its_modifiers_only_when_it_is_asked_for)
{
    MERGED merged = {empty_profile()};
    ADD_FILE(&merged, "a", 0, {"cycles:ppp", UNIT_COUNT, 1});
    ADD_FILE(&merged, "b", 0, {"cycles:u", UNIT_COUNT, 2}, {"cycles-t", UNIT_COUNT, 4});
    assert_totals(&merged, NULL, "cycles:ppp=1 cycles:u=2 cycles-t=4");
    assert_totals(&merged, "cycles:u", "cycles:ppp=1 cycles:u=2 cycles-t=4");
    assert_totals(&merged, "cycles", "cycles=3 cycles-t=4");
}

TEST(files_with_nothing_in_common_are_named)
{
    MERGED merged = {empty_profile()};
    ADD_FILE(&merged, "a", 0, {"cpu", UNIT_NANOSECONDS, 1});
    ADD_FILE(&merged, "b", 0, {"samples", UNIT_COUNT, 2}, {"alloc", UNIT_BYTES, 4});
    assert_totals(&merged, NULL, "cpu=1 samples=2 alloc=4");
    assert_null(reconcile_common_metric(&merged.sources));
    reconcile_note_absent(&merged.sources, "cpu", &merged.notes);
    assert_int_equal(merged.notes.count, 1);
    assert_true(string_starts_with(merged.notes.messages[0], "b measures 'samples' (count), 'alloc' (bytes), so"));
}

TEST(one_name_in_two_units_is_refused_unless_another_is_wanted)
{
    MERGED merged = {empty_profile()};
    ADD_FILE(&merged, "a", 0, {"cpu", UNIT_NANOSECONDS, 1}, {"io", UNIT_BYTES, 2});
    ADD_FILE(&merged, "b", 0, {"cpu", UNIT_NANOSECONDS, 1}, {"io", UNIT_COUNT, 2});
    assert_error(reconcile_check_units(&merged.sources, NULL), "a measures 'io' (bytes) and b measures 'io' (count)");
    assert_error(reconcile_check_units(&merged.sources, "io"), "do not add up");
    assert_ok(reconcile_check_units(&merged.sources, "cpu"));
}

TEST(many_files_share_a_clock_in_any_order)
{
    uint64_t seed = 1, starts[200], earliest = UINT64_MAX;
    PROFILE profile = empty_profile();
    profile->info = (struct profile_info){.has_times = true, .start_unix_ns = 1000000};
    struct merge merge = {profile};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        PROFILE file = empty_profile();
        add_random_samples(file, &seed, 1);
        file->samples.items[0].time_ns = 5;
        starts[i] = 900000 - 100 * i + random_below(&seed, 1000);
        file->info = (struct profile_info){.has_times = true, .start_unix_ns = starts[i], .duration_ns = 10};
        earliest = MIN(earliest, starts[i]);
        assert_ok(merge_add(&merge, file));
    }
    merge_finish(&merge);
    assert_int_equal(profile->info.start_unix_ns, earliest);
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        assert_int_equal(profile->samples.items[i].time_ns, starts[i] - earliest + 5);
}

RUN_TESTS(cmocka_unit_test(cpu_time_adds_up_under_any_name_and_stays_the_default),
          cmocka_unit_test(only_one_clock_of_a_file_counts),
          cmocka_unit_test(counts_become_time_only_when_their_rates_differ),
          cmocka_unit_test(an_event_takes_in_its_modifiers_only_when_it_is_asked_for),
          cmocka_unit_test(files_with_nothing_in_common_are_named),
          cmocka_unit_test(one_name_in_two_units_is_refused_unless_another_is_wanted),
          cmocka_unit_test(many_files_share_a_clock_in_any_order))
