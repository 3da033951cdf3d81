/* The agent's own metrics and messages, neither of which may grow without bound. */
#include <stdio.h>

#include "service/agent/accounts.h"
#include "service/agent/troubles.h"
#include "wait_story.h"

#define ACCOUNTS CLEANUP(accounts_deinit) struct accounts
#define PROFILE CLEANUP(profile_destroy_pointer) struct profile
#define DAY_NS (86400 * SECOND_NS)

static bool exposes(const struct accounts *accounts, const char *part)
{
    CLEANUP(buffer_deinit) struct buffer page = {0};
    accounts_expose(accounts, &page);
    return strstr(buffer_string(&page), part);
}

static struct profile *a_second_of_cpu(void)
{
    struct profile *profile = story_begin();
    profile->info.has_waits = false;
    story_run(profile, STORY_PID, "main", 0, 1000);
    return profile;
}

TEST(time_is_added_up_by_service_and_cause)
{
    ACCOUNTS accounts = {0};
    PROFILE *cpu = a_second_of_cpu(), *waits = story_begin();
    WAIT(waits, STORY_PID, "main", CAUSE_DISK, 0, 250);
    WAIT(waits, STORY_PID, "main", CAUSE_LOCK, 250, 750);
    for (int round = 0; round < 2; round++) {
        assert_ok(accounts_add(&accounts, "p", "a\"b", cpu, 0));
        assert_ok(accounts_add(&accounts, "p", "a\"b", waits, 0));
    }
    assert_true(exposes(&accounts, "cpu_seconds_total{profiler=\"p\",service_name=\"a\\\"b\"} 2\n"));
    assert_true(exposes(&accounts, "{cause=\"disk\",profiler=\"p\",service_name=\"a\\\"b\"} 0.5\n"));
    assert_true(exposes(&accounts, "{cause=\"lock\",profiler=\"p\",service_name=\"a\\\"b\"} 1\n"));
    assert_true(exposes(&accounts, "dwell_agent_samples_total{metric=\"cpu\"} 2000\n"));
    assert_true(exposes(&accounts, "dwell_agent_samples_total{metric=\"wait\"} 4\n"));
}

TEST(truncated_stacks_are_counted_by_reason)
{
    ACCOUNTS accounts = {0};
    PROFILE *profile = a_second_of_cpu();
    struct profile_stack call = {0};
    assert_ok(profile_intern_location(profile, LOCATION_TRUNCATED, 0, TRUNCATION_TOO_DEEP, &call.location));
    assert_ok(profile_intern_stack(profile, call, &call.caller));
    call.location = profile->stacks.items[1].location;
    assert_ok(profile_intern_stack(profile, call, &profile->samples.items[0].stack));
    profile->samples.items[0].repeats = 2;
    assert_ok(accounts_add(&accounts, "p", "s", profile, 0));
    assert_true(exposes(&accounts, "truncated_samples_total{reason=\"too_deep\"} 3\n"));
}

TEST(services_past_the_limit_share_a_row_until_idle_ones_leave)
{
    ACCOUNTS accounts = {0};
    PROFILE *cpu = a_second_of_cpu();
    for (int i = 0; i < ACCOUNTS_MAX_SERVICES + 7; i++) {
        char name[16];
        snprintf(name, sizeof(name), "s%d", i);
        assert_ok(accounts_add(&accounts, "p", name, cpu, 0));
    }
    assert_true(exposes(&accounts, "service_name=\"[other]\"} 7\n"));
    assert_ok(accounts_add(&accounts, "p", "s0", cpu, ACCOUNTS_IDLE_NS));
    accounts_close_idle(&accounts, ACCOUNTS_IDLE_NS + 1);
    assert_int_equal(accounts.services.count, 1);
    assert_true(exposes(&accounts, "service_name=\"s0\"} 2\n"));
}

struct told {
    size_t count;
    char last[200];
};

static void take_line(void *context, const char *line)
{
    struct told *told = context;
    told->count++;
    snprintf(told->last, sizeof(told->last), "%s", line);
}

TEST(a_lasting_trouble_is_told_ever_more_rarely_and_a_new_one_at_once)
{
    struct told told = {0};
    struct troubles troubles = {take_line, &told};
    uint64_t now_ns = 0;
    for (; now_ns < 7 * DAY_NS; now_ns += 15 * SECOND_NS)
        troubles_add(&troubles, TROUBLE_PROFILES, error_no_memory(), now_ns);
    assert_in_range(told.count, 10, 15);
    assert_non_null(strstr(told.last, "more since"));
    assert_int_equal(troubles.kinds[TROUBLE_PROFILES].count, 7 * 86400 / 15);

    troubles_add(&troubles, TROUBLE_RECORDING, error_new("why"), now_ns);
    assert_string_equal(told.last, "the recording has stopped: why");
    troubles_add(&troubles, TROUBLE_PROFILES, error_new("anew"), now_ns + DAY_NS);
    assert_non_null(strstr(told.last, "anew"));
}

RUN_TESTS(cmocka_unit_test(time_is_added_up_by_service_and_cause),
          cmocka_unit_test(truncated_stacks_are_counted_by_reason),
          cmocka_unit_test(services_past_the_limit_share_a_row_until_idle_ones_leave),
          cmocka_unit_test(a_lasting_trouble_is_told_ever_more_rarely_and_a_new_one_at_once))
