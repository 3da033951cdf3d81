#include "base/clock.h"
#include "service/agent/roster.h"
#include "unit.h"

#define ROSTER CLEANUP(roster_deinit) struct roster

static void assign(struct roster *roster, uint32_t pid, uint64_t time_ns, const char *service)
{
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    assert_ok(label_set_put(&labels, text_of(LABEL_SERVICE), text_of(service)));
    assert_ok(roster_assign(roster, pid, time_ns, *service ? &labels : NULL));
}

static const struct label_set *labels_at(const struct roster *roster, uint32_t pid, uint64_t time_ns)
{
    size_t count;
    const struct stint *stint = roster_find(roster, pid, time_ns, &count);
    return count && stint->range.from_ns <= time_ns ? stint->labels : NULL;
}

static const char *service_at(const struct roster *roster, uint32_t pid, uint64_t time_ns)
{
    const struct label_set *labels = labels_at(roster, pid, time_ns);
    return labels ? label_set_get(labels, LABEL_SERVICE) : "";
}

TEST(labels_hold_from_their_time_until_the_next)
{
    ROSTER roster = {0};
    assign(&roster, 7, 10, "shell");
    assign(&roster, 7, 20, "");
    assign(&roster, 7, 30, "redis");
    assert_string_equal(service_at(&roster, 7, 9), "");
    assert_string_equal(service_at(&roster, 7, 10), "shell");
    assert_string_equal(service_at(&roster, 7, 19), "shell");
    assert_string_equal(service_at(&roster, 7, 20), "");
    assert_string_equal(service_at(&roster, 7, 30), "redis");
    assert_string_equal(service_at(&roster, 8, 30), "");
}

TEST(the_same_answer_again_takes_no_memory_and_neither_does_a_refusal)
{
    ROSTER roster = {0};
    for (uint32_t round = 0; round < 100; round++) {
        assign(&roster, 7, round, "redis");
        assign(&roster, 8 + round, round, "");
    }
    size_t count;
    roster_find(&roster, 7, 0, &count);
    assert_int_equal(count, 1);
    assert_int_equal(roster.members.count, 1);
}

TEST(equal_labels_have_one_address)
{
    ROSTER roster = {0};
    assign(&roster, 1, 0, "nginx");
    assign(&roster, 2, 0, "nginx");
    assign(&roster, 3, 0, "redis");
    assert_ptr_equal(labels_at(&roster, 1, 0), labels_at(&roster, 2, 0));
    assert_ptr_not_equal(labels_at(&roster, 1, 0), labels_at(&roster, 3, 0));
}

TEST(an_answer_that_comes_late_does_not_rewrite_the_past)
{
    ROSTER roster = {0};
    assign(&roster, 7, 10, "first");
    assign(&roster, 7, 30, "second");
    assign(&roster, 7, 20, "third");
    assert_string_equal(service_at(&roster, 7, 29), "first");
    assert_string_equal(service_at(&roster, 7, 30), "third");
}

TEST(a_process_is_forgotten_once_its_teardown_has_been_sent)
{
    ROSTER roster = {0};
    assign(&roster, 7, 0, "brief");
    roster_note_exit(&roster, 7, SECOND_NS);
    assert_int_equal(roster_count_running(&roster), 0);
    roster_forget(&roster, SECOND_NS + 1);
    assert_string_equal(service_at(&roster, 7, SECOND_NS + 1), "brief");
    roster_forget(&roster, 10 * SECOND_NS);
    assert_int_equal(roster.members.count + roster.labels.count, 0);
}

TEST(a_reused_pid_is_not_forgotten_with_its_last_owner)
{
    for (int same = 0; same < 2; same++) {
        ROSTER roster = {0};
        assign(&roster, 7, 0, "old");
        roster_note_exit(&roster, 7, 5);
        assign(&roster, 7, 9, same ? "old" : "new");
        roster_forget(&roster, 10 * SECOND_NS);
        assert_string_equal(service_at(&roster, 7, 10 * SECOND_NS), same ? "old" : "new");
        assert_int_equal(roster_count_running(&roster), 1);
        assert_int_equal(roster.labels.count, 1);
    }
}

static bool is_odd(uint32_t pid)
{
    return pid % 2;
}

TEST(a_sweep_finds_the_exits_that_were_lost)
{
    ROSTER roster = {0};
    assign(&roster, 1, 0, "gone");
    assign(&roster, 2, 0, "alive");
    roster_sweep(&roster, SECOND_NS, is_odd);
    roster_forget(&roster, 10 * SECOND_NS);
    assert_string_equal(service_at(&roster, 1, 10 * SECOND_NS), "");
    assert_string_equal(service_at(&roster, 2, 10 * SECOND_NS), "alive");
}

TEST(random_answers_agree_with_a_table_of_every_moment)
{
    enum {
        PIDS = 5,
        MOMENTS = 400,
        PERIOD = 25
    };
    static const char *const services[] = {"", "a", "b", "c"};
    uint64_t seed = 1;
    ROSTER roster = {0};
    uint8_t truth[MOMENTS][PIDS] = {0};
    for (size_t now = 1; now < MOMENTS; now++) {
        memcpy(truth[now], truth[now - 1], PIDS);
        for (uint64_t left = random_below(&seed, 3); left > 0; left--) {
            uint32_t pid = (uint32_t)random_below(&seed, PIDS);
            truth[now][pid] = (uint8_t)random_below(&seed, ARRAY_SIZE(services));
            assign(&roster, pid, now, services[truth[now][pid]]);
        }
        if (now % PERIOD != PERIOD - 1)
            continue;
        for (size_t then = now + 1 - PERIOD; then <= now; then++) {
            for (uint32_t pid = 0; pid < PIDS; pid++)
                assert_string_equal(service_at(&roster, pid, then), services[truth[then][pid]]);
        }
        roster_forget(&roster, now + 1);
        assert_int_equal(roster.members.count, roster_count_running(&roster));
    }
}

RUN_TESTS(cmocka_unit_test(labels_hold_from_their_time_until_the_next),
          cmocka_unit_test(the_same_answer_again_takes_no_memory_and_neither_does_a_refusal),
          cmocka_unit_test(equal_labels_have_one_address),
          cmocka_unit_test(an_answer_that_comes_late_does_not_rewrite_the_past),
          cmocka_unit_test(a_process_is_forgotten_once_its_teardown_has_been_sent),
          cmocka_unit_test(a_reused_pid_is_not_forgotten_with_its_last_owner),
          cmocka_unit_test(a_sweep_finds_the_exits_that_were_lost),
          cmocka_unit_test(random_answers_agree_with_a_table_of_every_moment))
