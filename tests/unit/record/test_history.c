#include <stdio.h>

#include "../wait_story.h"
#include "record/history.h"

enum {
    BATCH_MS = 250,
    WAITER = 7,
    OWNER = 8,
};

/* A thread runs throughout, in a function of this batch's own. Another waits throughout, and is heard of late. */
static void add_batch(struct history *history, unsigned batch, bool has_syscalls)
{
    CLEANUP(profile_destroy_pointer) struct profile *news = story_begin();
    char stack[32];
    snprintf(stack, sizeof(stack), "main;step%u", batch);
    story_run(news, STORY_PID, stack, batch * BATCH_MS, (batch + 1) * BATCH_MS);
    if (batch % 2) {
        WAIT(news, WAITER, "main;lock", CAUSE_LOCK, 0, 2 * BATCH_MS, .owner = OWNER, .flags = WAIT_UNFINISHED);
        news->samples.items[news->samples.count - 1].flags |= batch > 1 ? SAMPLE_EXTENDS_WAIT : 0;
    }
    struct tally_key key = {TALLY_SYSCALL, story_thread(news, 0, STORY_PID), story_string(news, "read")};
    if (has_syscalls)
        assert_ok(profile_add_tally(news, (struct profile_tally){key, .count = 10}));
    news->info.complete = false;
    news->info.has_syscalls = has_syscalls;
    news->info.duration_ns = story_ns((batch + 1) * BATCH_MS);
    news->info.counters[COUNTER_LOST_SAMPLES] = batch;
    assert_ok(history_add(history, news, 2 * SECOND_NS));
}

static struct profile *cut_last(const struct history *history, uint64_t length_ns)
{
    uint64_t until_ns = history_settled_ns(history);
    struct profile *profile = NULL;
    assert_ok(history_cut(history, &(struct time_range){until_ns - MIN(until_ns, length_ns), until_ns}, &profile));
    return profile;
}

TEST(a_period_has_its_own_share_of_everything_however_long_the_recording)
{
    CLEANUP(history_destroy_pointer) struct history *history = NULL;
    assert_ok(history_create(PROMPT_PACE, &history));
    for (unsigned batch = 0; batch < 300; batch++) {
        add_batch(history, batch, true);
        if (batch < 8)
            continue;
        CLEANUP(profile_destroy_pointer) struct profile *period = cut_last(history, SECOND_NS);
        assert_int_equal(period->info.duration_ns, SECOND_NS);
        assert_int_equal(period->info.start_unix_ns, history_settled_ns(history));
        assert_int_equal(period->info.counters[COUNTER_LOST_SAMPLES], 4);
        assert_int_equal(period->samples.count, 1000 + 1);
        assert_true(period->samples.items[period->samples.count - 1].time_ns < SECOND_NS);
        assert_int_equal(period->tallies.items[0].count, 40);
        assert_int_equal(period->waits.count, 2);
        assert_int_equal(period->waits.items[1].length_ns, SECOND_NS);
        assert_int_equal(period->waits.items[1].owner_tid, OWNER);
    }
    CLEANUP(profile_destroy_pointer) struct profile *all = cut_last(history, UINT64_MAX);
    assert_in_range(all->info.duration_ns, 2 * SECOND_NS, 16 * SECOND_NS);
    assert_int_equal(all->samples.count, all->info.duration_ns / MILLISECOND_NS + 1);
}

TEST(a_period_begins_no_earlier_than_its_system_calls)
{
    CLEANUP(history_destroy_pointer) struct history *history = NULL;
    assert_ok(history_create(PROMPT_PACE, &history));
    CLEANUP(profile_destroy_pointer) struct profile *nothing = cut_last(history, SECOND_NS);
    assert_int_equal(nothing->samples.count, 0);
    for (unsigned batch = 0; batch < 15; batch++)
        add_batch(history, batch, batch >= 10);
    CLEANUP(profile_destroy_pointer) struct profile *period = cut_last(history, 2 * SECOND_NS);
    assert_true(period->info.has_syscalls);
    assert_int_equal(period->info.duration_ns, story_ns(2 * BATCH_MS));
    assert_int_equal(period->tallies.items[0].count, 20);
}

TEST(time_for_which_dwell_was_held_up_does_not_settle_the_waits_before_it)
{
    CLEANUP(history_destroy_pointer) struct history *history = NULL;
    assert_ok(history_create(PROMPT_PACE, &history));
    for (unsigned batch = 0; batch < 10; batch++)
        add_batch(history, batch, true);
    uint64_t settled_ns = history_settled_ns(history);
    add_batch(history, 100, true);
    assert_int_equal(history_settled_ns(history), settled_ns + story_ns(BATCH_MS));
}

RUN_TESTS(cmocka_unit_test(time_for_which_dwell_was_held_up_does_not_settle_the_waits_before_it),
          cmocka_unit_test(a_period_has_its_own_share_of_everything_however_long_the_recording),
          cmocka_unit_test(a_period_begins_no_earlier_than_its_system_calls))
