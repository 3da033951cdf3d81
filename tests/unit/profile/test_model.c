#include "profile/merge.h"
#include "profile/revision.h"
#include "random_profile.h"

#define PROFILE CLEANUP(profile_destroy_pointer) struct profile *

TEST(strings_are_interned_and_never_move)
{
    PROFILE profile = empty_profile();
    assert_int_equal(string_row(profile, ""), 0);
    const char *first = profile_string(profile, string_row(profile, "first"));
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 20000; i++)
            assert_int_equal(numbered_string(profile, "string", i), i + 2);
    }
    assert_ptr_equal(profile_string(profile, 1), first);
    assert_string_equal(first, "first");
}

TEST(a_call_of_location_0_is_not_the_empty_stack)
{
    PROFILE profile = empty_profile();
    uint32_t location, stack, again;
    assert_ok(profile_intern_location(profile, LOCATION_CODE, 0, 16, &location));
    assert_int_equal(location, 0);
    assert_ok(profile_intern_stack(profile, (struct profile_stack){0, location}, &stack));
    assert_ok(profile_intern_stack(profile, (struct profile_stack){0, location}, &again));
    assert_int_equal(stack, 1);
    assert_int_equal(again, 1);
}

TEST(one_address_may_have_two_names)
{
    PROFILE profile = empty_profile();
    struct profile_location location = {.address = 16, .symbol_count = 1};
    struct profile_symbol old = {string_row(profile, "old")}, new = {string_row(profile, "new")};
    uint32_t rows[3];
    assert_ok(profile_intern_named_location(profile, location, &old, &rows[0]));
    assert_ok(profile_intern_named_location(profile, location, &new, &rows[1]));
    assert_ok(profile_intern_named_location(profile, location, &old, &rows[2]));
    assert_int_not_equal(rows[0], rows[1]);
    assert_int_equal(rows[0], rows[2]);
}

TEST(a_revision_never_shortens_a_chain)
{
    PROFILE profile = empty_profile();
    struct profile_symbol chain[] = {{string_row(profile, "outer"), .line = 1}, {string_row(profile, "inner")}};
    uint32_t row;
    assert_ok(profile_intern_location(profile, LOCATION_CODE, 0, 16, &row));
    assert_ok(profile_revise_location(profile, row, chain, 2));
    assert_ok(profile_revise_location(profile, row, &(struct profile_symbol){.line = 2}, 1));
    assert_int_equal(profile->locations.items[row].symbol_count, 2);
    assert_memory_equal(&profile->symbols.items[profile->locations.items[row].first_symbol], chain, sizeof(chain));
}

TEST(one_revision_cannot_fill_memory)
{
    PROFILE profile = empty_profile();
    static const struct profile_symbol chain[PROFILE_MAX_SYMBOLS_PER_LOCATION] = {{.name = 1}};
    uint32_t row;
    assert_int_equal(string_row(profile, "outer"), 1);
    struct profile_location revision = {.kind = LOCATION_REVISION, .symbol_count = ARRAY_SIZE(chain)};
    assert_ok(profile_intern_named_location(profile, revision, chain, &row));
    for (uint64_t start = 0; start < 2000; start++)
        assert_ok(
            profile_intern_named_location(profile, (struct profile_location){.function_start = start}, NULL, &row));
    assert_error(profile_apply_revisions(profile), "its revisions add more than the limit");
}

TEST(limits_are_errors)
{
    PROFILE profile = empty_profile();
    uint32_t row;
    for (uint32_t unit = 0; unit < PROFILE_MAX_METRICS; unit++)
        assert_ok(profile_intern_metric(profile, (struct profile_metric){0, unit}, &row));
    assert_error(profile_intern_metric(profile, (struct profile_metric){0, UINT32_MAX}, &row), "65535 metrics");

    static const struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION + 1];
    assert_ok(profile_intern_location(profile, LOCATION_CODE, 0, 0, &row));
    assert_error(profile_name_location(profile, row, 0, symbols, ARRAY_SIZE(symbols)), "1024 inlined calls");
}

TEST(every_truncation_is_explained)
{
    for (int reason = 0; reason < TRUNCATION_COUNT; reason++) {
        for (int other = reason + 1; other <= TRUNCATION_COUNT; other++)
            assert_string_not_equal(truncation_name(reason), truncation_name(other));
        assert_non_null(truncation_description(reason));
    }
    assert_string_equal(truncation_name(TRUNCATION_COUNT), "unknown");
}

/* The two profiles have different names at the same addresses. */
TEST(merging_keeps_every_sample_of_both)
{
    for (uint64_t round = 0, seed = 1; round < 30; round++) {
        PROFILE into = empty_profile();
        PROFILE from = empty_profile();
        add_random_samples(into, &seed, round * 3);
        add_random_samples(from, &seed, 60);
        add_random_waits(into, &seed, round);
        add_random_waits(from, &seed, 30);
        CLEANUP(buffer_deinit) struct buffer expected = {0};
        describe_samples(&expected, into);
        describe_samples(&expected, from);
        assert_ok(profile_merge(into, from));
        assert_samples(into, &expected);
    }
}

TEST(merging_puts_samples_on_one_clock)
{
    uint64_t seed = 2;
    PROFILE late = empty_profile();
    PROFILE early = empty_profile();
    add_random_samples(late, &seed, 1);
    add_random_samples(early, &seed, 1);
    late->samples.items[0].time_ns = early->samples.items[0].time_ns = 5;
    late->info =
        (struct profile_info){COLLECTOR_BPF, true, true, .start_unix_ns = 1000, .duration_ns = 50, .counters = {2}};
    early->info =
        (struct profile_info){COLLECTOR_BPF, false, true, .start_unix_ns = 900, .duration_ns = 10, .counters = {3}};

    assert_ok(profile_merge(late, early));
    assert_int_equal(late->samples.items[0].time_ns, 105);
    assert_int_equal(late->samples.items[1].time_ns, 5);
    assert_int_equal(late->info.start_unix_ns, 900);
    assert_int_equal(late->info.duration_ns, 150);
    assert_int_equal(late->info.counters[0], 5);
    assert_true(late->info.has_times && !late->info.complete);

    early->info.start_unix_ns = 0;
    assert_ok(profile_merge(late, early));
    assert_false(late->info.has_times);
}

TEST(a_copy_has_only_the_rows_of_its_part)
{
    uint64_t seed = 3;
    PROFILE whole = empty_profile();
    PROFILE part = NULL;
    add_random_samples(whole, &seed, 100);
    bool first_only[100] = {true};
    assert_ok(profile_copy(whole, &(struct profile_part){first_only}, &part));

    CLEANUP(buffer_deinit) struct buffer expected = {0};
    whole->samples.count = 1;
    describe_samples(&expected, whole);
    assert_samples(part, &expected);
    VECTOR_EACH(string, &part->strings)
        assert_non_null(strstr(buffer_string(&expected), string->bytes));
}

TEST(merging_keeps_branches_and_accesses_and_the_marks_that_still_hold)
{
    uint64_t seed = 1;
    CLEANUP(buffer_deinit) struct buffer expected = {0};
    CLEANUP(profile_destroy_pointer) struct profile *into = empty_profile();
    CLEANUP(profile_destroy_pointer) struct profile *from = empty_profile();
    struct profile *both[] = {into, from};
    for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
        metric_row(both[i], string_row(both[i], "cycles"), UNIT_COUNT);
        metric_row(both[i], string_row(both[i], "loads"), UNIT_COUNT);
        add_random_samples(both[i], &seed, 50);
        add_random_details(both[i], &seed);
        describe_samples(&expected, both[i]);
        both[i]->metrics.items[0].flags = METRIC_IS_PRECISE;
        both[i]->metrics.items[1].flags = i ? METRIC_IS_SCALED : METRIC_IS_PRECISE;
    }
    assert_ok(profile_merge(into, from));
    assert_samples(into, &expected);
    assert_int_equal(into->metrics.items[0].flags, METRIC_IS_PRECISE);
    assert_int_equal(into->metrics.items[1].flags, METRIC_IS_SCALED);
}

RUN_TESTS(cmocka_unit_test(strings_are_interned_and_never_move),
          cmocka_unit_test(a_call_of_location_0_is_not_the_empty_stack),
          cmocka_unit_test(one_address_may_have_two_names), cmocka_unit_test(a_revision_never_shortens_a_chain),
          cmocka_unit_test(one_revision_cannot_fill_memory), cmocka_unit_test(limits_are_errors),
          cmocka_unit_test(every_truncation_is_explained), cmocka_unit_test(merging_keeps_every_sample_of_both),
          cmocka_unit_test(merging_puts_samples_on_one_clock), cmocka_unit_test(a_copy_has_only_the_rows_of_its_part),
          cmocka_unit_test(merging_keeps_branches_and_accesses_and_the_marks_that_still_hold))
