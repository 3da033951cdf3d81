#include <math.h>

#include "store_fixture.h"

#define LIVE "memory:inuse_space:bytes:space:bytes"

static struct profile *merge_all(struct fixture *fixture)
{
    struct profile *profile = NULL;
    assert_ok(merge_range(fixture, ALL_TIME, &profile));
    return profile;
}

static void assert_refused(struct error *error, enum refusal refusal, const char *part)
{
    assert_int_equal(error ? error->code : 0, refusal);
    assert_error(error, part);
}

static uint32_t call(struct profile *profile, uint32_t caller, struct profile_location location,
                     const struct profile_symbol *symbols)
{
    struct profile_stack stack = {.caller = caller};
    assert_ok(profile_intern_named_location(profile, location, symbols, &stack.location));
    assert_ok(profile_intern_stack(profile, stack, &caller));
    return caller;
}

static uint32_t binary(struct profile *profile, const char *path, const char *build_id, uint32_t flags)
{
    uint32_t row;
    struct profile_binary binary = {string_row(profile, path), string_row(profile, build_id), flags};
    assert_ok(profile_intern_binary(profile, binary, &row));
    return row;
}

/* One stack with a frame of every kind. */
static struct profile *varied_profile(const char *build_id, uint64_t address)
{
    struct profile *profile = new_profile();
    struct profile_symbol symbols[] = {{string_row(profile, "_ZN3app3runEv"), string_row(profile, "app.cc"), 7},
                                       {string_row(profile, "inlined"), string_row(profile, "app.h"), 90},
                                       {string_row(profile, "schedule")}};
    uint32_t app = binary(profile, "/bin/app", build_id, 0),
             libc = binary(profile, "/lib/libc.so", "cc", BINARY_STRIPPED);
    uint32_t kernel = binary(profile, "[kernel]", "", BINARY_KERNEL);
    uint32_t stack = call(profile, 0, (struct profile_location){.kind = LOCATION_TRUNCATED, .address = 2}, NULL);
    stack = call(profile, stack, (struct profile_location){address, address, app, .symbol_count = 2}, symbols);
    stack = call(profile, stack, (struct profile_location){0x500 + address % 16, 0x500, libc}, NULL);
    stack = call(profile, stack, (struct profile_location){address, address, kernel, .symbol_count = 1}, symbols + 2);
    stack = call(profile, stack, (struct profile_location){.kind = LOCATION_WAIT, .address = CAUSE_LOCK}, NULL);
    assert_ok(profile_add_sample(profile, (struct profile_sample){.weight = 30, .stack = stack, .repeats = 2}));
    return profile;
}

TEST(frames_come_back_whole_and_are_shared_between_builds)
{
    FIXTURE(fixture, 0);
    for (uint64_t build = 0; build < 2; build++) {
        CLEANUP(profile_destroy_pointer) struct profile *pushed = varied_profile(build ? "aa" : "bb", 0x1000 + build);
        pushed->info.user_only = !(pushed->info.complete = build);
        assert_ok(push_profile(&fixture, pushed, (struct pushing){0}));
        fixture_reopen(&fixture);
        assert_int_equal(store_state(fixture.store).stacks, 5);
    }
    CLEANUP(profile_destroy_pointer) struct profile *profile = merge_all(&fixture);
    assert_true(profile->info.user_only && !profile->info.complete);
    assert_int_equal(profile->samples.count, 1);
    const struct profile_sample *sample = profile->samples.items;
    assert_true(sample->weight == 60 && profile_sample_count(sample) == 6);

    const struct profile_location *frames[5];
    uint32_t stack = sample->stack;
    for (size_t i = ARRAY_SIZE(frames); i-- > 0; stack = profile->stacks.items[stack].caller)
        frames[i] = &profile->locations.items[profile->stacks.items[stack].location];
    assert_true(!stack && frames[0]->kind == LOCATION_TRUNCATED && frames[0]->address == 2);
    const struct profile_symbol *symbols = &profile->symbols.items[frames[1]->first_symbol];
    assert_true(frames[1]->symbol_count == 2 && symbols[0].line == 7 && symbols[1].line == 90);
    assert_string_equal(profile_string(profile, symbols[0].name), "_ZN3app3runEv");
    assert_string_equal(profile_string(profile, symbols[1].file), "app.h");
    assert_string_equal(profile_string(profile, profile->binaries.items[frames[1]->binary].path), "/bin/app");
    assert_true(!frames[2]->symbol_count && frames[2]->function_start == 0x500);
    assert_string_equal(profile_string(profile, profile->binaries.items[frames[2]->binary].build_id), "cc");
    assert_true(profile_location_is_kernel(profile, frames[3]) && !profile_location_is_kernel(profile, frames[1]));
    assert_int_equal(profile_location_cause(profile, frames[4]), CAUSE_LOCK);
}

TEST(a_level_is_averaged_over_each_series_and_units_are_converted)
{
    FIXTURE(fixture, 0);
    for (uint64_t i = 0; i < 4; i++)
        assert_ok(PUSH(&fixture, "cache", i ? 100 : 0, .type = LIVE, .host = "a", .time_ns = START_NS + i));
    assert_ok(PUSH(&fixture, "cache", 1000, .type = LIVE, .host = "b"));
    assert_int_equal(total_in(&fixture, ALL_TIME), 1075);
    let_pass(&fixture, DAY_NS);
    assert_int_equal(total_in(&fixture, ALL_TIME), 1075);
    assert_ok(PUSH(&fixture, "main", 3, .type = "wall:wall:microseconds::"));
    assert_int_equal(total_in(&fixture, (struct time_range){fixture.wall_ns, UINT64_MAX}), 3000);
}

/* With no duration, as Go's heap profiles come. */
static void push_levels(struct fixture *fixture, const char *host, double bytes, uint64_t from_ns, uint64_t count)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = new_profile();
    profile->info.duration_ns = 0;
    add_stack(profile, "cache", bytes, 1);
    for (uint64_t i = 0; i < count; i++) {
        struct pushing how = {.host = host, .type = LIVE, .time_ns = START_NS + from_ns + i * MINUTE_NS};
        assert_ok(push_profile(fixture, profile, how));
    }
}

TEST(levels_add_up_side_by_side_but_not_one_after_another)
{
    FIXTURE(fixture, 0);
    const char *const pods[] = {"first", "second", "third", "fourth"};
    for (uint64_t i = 0; i < ARRAY_SIZE(pods); i++)
        push_levels(&fixture, pods[i], 800, i * 8 * MINUTE_NS, 8);
    assert_int_equal(total_in(&fixture, ALL_TIME), 800);
    assert_int_equal(total_in(&fixture, (struct time_range){START_NS + 4 * MINUTE_NS, START_NS + 12 * MINUTE_NS}), 800);
    let_pass(&fixture, DAY_NS);
    assert_int_equal(total_in(&fixture, ALL_TIME), 800);

    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    struct store_query query = {.unix_range = {START_NS, START_NS + DAY_NS}};
    assert_ok(store_list(fixture.store, &query, 16 * MINUTE_NS, &list));
    assert_int_equal(list.series.count, ARRAY_SIZE(pods));
    VECTOR_EACH(series, &list.series)
        assert_true(series->points.count == 1 && series->points.items->share == 0.5);

    FIXTURE(steady, 0);
    for (uint64_t i = 0; i < ARRAY_SIZE(pods); i++)
        push_levels(&steady, pods[i], 800, i * 19 * SECOND_NS, 4);
    assert_int_equal(total_in(&steady, ALL_TIME), 4 * 800);
    assert_int_equal(total_in(&steady, (struct time_range){START_NS + MINUTE_NS, START_NS + 2 * MINUTE_NS}), 4 * 800);
}

TEST(a_repeat_without_a_time_counts_once)
{
    FIXTURE(fixture, 0);
    for (int i = 0; i < 3; i++) {
        bool is_repeat;
        assert_ok(
            PUSH(&fixture, "a", 1, .second_service = "b", .identity = 7, .is_untimed = true, .is_repeat = &is_repeat));
        assert_int_equal(is_repeat, i > 0);
        assert_ok(PUSH(&fixture, "without identity", 10, .is_untimed = true));
        let_pass(&fixture, 5 * HOUR_NS);
        fixture_reopen(&fixture);
    }
    assert_int_equal(total_in(&fixture, ALL_TIME), 32);
}

TEST(a_push_past_the_limit_of_series_leaves_nothing)
{
    FIXTURE(fixture, .max_series = 2, .retention_ns = HOUR_NS);
    assert_ok(PUSH(&fixture, "main", 1, .service = "a"));
    assert_refused(PUSH(&fixture, "main", 10, .service = "b", .second_service = "c"), REFUSAL_TOO_MANY, "of 2 series");
    assert_ok(PUSH(&fixture, "main", 100, .service = "c", .second_service = "c"));
    fixture_reopen(&fixture);
    assert_refused(PUSH(&fixture, "main", 10, .service = "b"), REFUSAL_TOO_MANY, "of 2 series");
    assert_int_equal(total_in(&fixture, ALL_TIME), 201);
    let_pass(&fixture, 2 * HOUR_NS);
    assert_ok(PUSH(&fixture, "main", 10, .service = "b", .second_service = "d"));
    assert_int_equal(total_in(&fixture, ALL_TIME), 20);
}

TEST(sums_never_wrap_around)
{
    FIXTURE(fixture, 0);
    assert_refused(PUSH(&fixture, "main", 0x1p62, 0), REFUSAL_INVALID, "2^62");
    assert_refused(PUSH(&fixture, "main", NAN, 0), REFUSAL_INVALID, "2^62");
    assert_refused(PUSH(&fixture, "main", 1, .time_ns = UINT64_MAX), REFUSAL_INVALID, "after the year");
    assert_ok(PUSH(&fixture, "main", -5, 0));
    for (int i = 0; i < 20; i++)
        assert_ok(PUSH(&fixture, "main", 0x1p61, 0));
    let_pass(&fixture, 3 * DAY_NS);
    CLEANUP(profile_destroy_pointer) struct profile *profile = merge_all(&fixture);
    assert_true(total_of(profile) == 20 * 0x1p61);
}

TEST(a_query_ends_at_its_deadline)
{
    FIXTURE(fixture, 0);
    assert_ok(PUSH(&fixture, "main", 1, 0));
    struct store_query query = {.unix_range = ALL_TIME, .deadline_ns = 1};
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    assert_refused(store_list(fixture.store, &query, 0, &list), REFUSAL_TOO_SLOW, "out of time");
    assert_int_equal(total_in(&fixture, ALL_TIME), 1);
}

TEST(the_folder_is_private_and_has_one_user)
{
    FIXTURE(fixture, 0);
    struct stat status;
    assert_true(stat(fixture.folder, &status) == 0 && (status.st_mode & 0777) == 0700);
    assert_true(stat(scratch_path(&fixture.scratch, "data/dwell.db-wal"), &status) == 0 &&
                (status.st_mode & 0777) == 0600);
    struct store *second;
    assert_error(store_open(&fixture.settings, &second), "another dwell server");
}

TEST(a_clock_that_jumps_expires_nothing)
{
    FIXTURE(fixture, .retention_ns = 10 * DAY_NS);
    assert_refused(PUSH(&fixture, "main", 1, .time_ns = START_NS - 11 * DAY_NS), REFUSAL_INVALID, "retention");
    assert_ok(PUSH(&fixture, "main", 1, 0));
    const uint64_t walls_ns[] = {START_NS + 9 * YEAR_NS, START_NS - 9 * YEAR_NS, START_NS + 2 * YEAR_NS, START_NS};
    for (size_t i = 0; i < ARRAY_SIZE(walls_ns); i++) {
        if (i >= 2)
            fixture_close(&fixture);
        fixture.wall_ns = walls_ns[i];
        if (i >= 2)
            fixture_reopen(&fixture);
        assert_ok(PUSH(&fixture, "by the wrong clock", 1, 0));
        assert_ok(PUSH(&fixture, "by the right one", 1, .time_ns = START_NS));
        let_pass(&fixture, HOUR_NS);
        assert_int_equal(total_in(&fixture, ALL_TIME), 3 + 2 * i);
    }
    let_pass(&fixture, 10 * DAY_NS);
    assert_int_equal(total_in(&fixture, ALL_TIME), 0);
    struct store_state after = store_state(fixture.store);
    assert_true(!after.series && !after.oldest_unix_ns && !after.newest_unix_ns && !after.evicted_bytes);
}

TEST(stacks_that_nothing_uses_are_reclaimed)
{
    FIXTURE(fixture, .retention_ns = 4 * DAY_NS);
    uint64_t seed = 1;
    for (int day = 0; day < 40; day++) {
        assert_ok(push_novel(&fixture, &seed, 1000));
        let_pass(&fixture, DAY_NS);
        assert_in_range(store_state(fixture.store).stacks, 0, 5 * 1000 + 1);
    }
    assert_int_equal(total_in(&fixture, ALL_TIME), 4 * 1000);
    fixture_reopen(&fixture);
    assert_in_range(store_state(fixture.store).disk_bytes, 0, 400 * KIB); /* all 40 days would take 900 KiB */
}

/* What is left must be the newest, whole, and a fair part of what fits. */
static void assert_newest_are_kept(struct fixture *fixture, uint64_t stacks_per_push, uint64_t least_pushes)
{
    struct store_state state = store_state(fixture->store);
    uint64_t pushes = total_in(fixture, ALL_TIME) / stacks_per_push;
    assert_true(state.evicted_bytes && state.disk_bytes <= fixture->settings.max_disk_bytes && pushes >= least_pushes);
    assert_int_equal(total_in(fixture, (struct time_range){fixture->wall_ns - pushes * MINUTE_NS, UINT64_MAX}),
                     pushes * stacks_per_push);
    assert_int_equal(state.upkeep_failures, 0);
}

TEST(the_folder_keeps_to_its_limit)
{
    FIXTURE(fixture, .max_disk_bytes = 3 * MIB);
    uint64_t seed = 1;
    for (int i = 0; i < 250; i++) {
        assert_ok(push_novel(&fixture, &seed, 500));
        assert_in_range(store_state(fixture.store).disk_bytes, 0, 3 * MIB);
        let_pass(&fixture, MINUTE_NS);
    }
    assert_newest_are_kept(&fixture, 500, 120);
    assert_refused(push_novel(&fixture, &seed, 25000), REFUSAL_TOO_LARGE, "may write at once");
    assert_newest_are_kept(&fixture, 500, 120);

    fixture.settings.max_disk_bytes = MIB;
    fixture_reopen(&fixture);
    assert_ok(push_novel(&fixture, &seed, 500));
    let_pass(&fixture, MINUTE_NS);
    assert_newest_are_kept(&fixture, 500, 10);
}

RUN_TESTS(cmocka_unit_test(frames_come_back_whole_and_are_shared_between_builds),
          cmocka_unit_test(a_level_is_averaged_over_each_series_and_units_are_converted),
          cmocka_unit_test(levels_add_up_side_by_side_but_not_one_after_another),
          cmocka_unit_test(a_repeat_without_a_time_counts_once),
          cmocka_unit_test(a_push_past_the_limit_of_series_leaves_nothing), cmocka_unit_test(sums_never_wrap_around),
          cmocka_unit_test(a_query_ends_at_its_deadline), cmocka_unit_test(the_folder_is_private_and_has_one_user),
          cmocka_unit_test(a_clock_that_jumps_expires_nothing),
          cmocka_unit_test(stacks_that_nothing_uses_are_reclaimed), cmocka_unit_test(the_folder_keeps_to_its_limit))
