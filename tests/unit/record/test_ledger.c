/* The ledger on made-up reports, and the sampling of short waits. */
#include "../unit.h"

#include "base/clock.h"
#include "record/ledger.h"

enum {
    PID = 7,
    TID = 8,
    WAKER_TID = 9
};

#define PERIOD_NS 1000000

struct fixture {
    struct ledger ledger;
    struct batch batch;
};

static void fixture_deinit(struct fixture *fixture)
{
    ledger_deinit(&fixture->ledger);
    batch_deinit(&fixture->batch);
}

#define FIXTURE CLEANUP(fixture_deinit) struct fixture

static const struct batch_frame frames[] = {{NULL, 0x10}, {NULL, 0x20}};

static void report(struct fixture *fixture, uint64_t time_ns, struct raw_wait wait)
{
    struct event event = {.kind = EVENT_WAIT, .time_ns = time_ns, .pid = PID, .tid = TID, .wait = wait};
    struct located_sample waiter = {{.pid = PID, .tid = TID, .frame_count = wait.repeated ? 0 : 1}, frames};
    assert_ok(ledger_add_wait(&fixture->ledger, &event, &waiter, (struct batch_frame){0}, &fixture->batch));
}

static struct raw_wait ended(uint64_t since_ns, uint64_t woken_ns, uint64_t end_ns)
{
    return (struct raw_wait){.times = {since_ns, woken_ns, woken_ns - since_ns, end_ns - woken_ns}};
}

static void report_blocked(struct fixture *fixture, uint64_t since_ns, uint64_t now_ns, bool repeated)
{
    report(fixture, now_ns, (struct raw_wait){{since_ns, now_ns, now_ns - since_ns}, .goes_on = true, repeated});
}

static void report_waking(struct fixture *fixture, uint64_t time_ns, struct raw_waking waking)
{
    struct event event = {.kind = EVENT_WAKING, .time_ns = time_ns, .pid = PID, .tid = WAKER_TID, .waking = waking};
    struct batch_sample sample = {time_ns, PID, WAKER_TID, .frame_count = waking.same_stack ? 0 : 2};
    assert_ok(ledger_add_waking(&fixture->ledger, &event, &(struct located_sample){sample, frames}));
}

static void report_life(struct fixture *fixture, uint64_t time_ns, struct raw_life life)
{
    struct event event = {.kind = EVENT_ALIVE, .time_ns = time_ns, .pid = PID, .tid = TID, .life = life};
    assert_ok(ledger_add_life(&fixture->ledger, &event, (struct batch_sample){.tid = TID}, &fixture->batch));
}

/* Each entry as "what length/weight", with "+" for an extension and "..." if it is unfinished. */
static void assert_batch(struct fixture *fixture, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    const struct batch_wait *wait = fixture->batch.waits.items;
    const struct batch_life *life = fixture->batch.lives.items;
    VECTOR_EACH(sample, &fixture->batch.samples) {
        buffer_printf(&text, "%s", text.length ? ", " : "");
        if (sample->role == ROLE_WAKER) {
            buffer_printf(&text, "waker with %u frames", sample->frame_count);
        } else if (sample->role == ROLE_LIFE) {
            buffer_printf(&text, "lived %d%s", (int)life->lived_ns, life->ended ? " and ended" : "");
            life++;
        } else {
            buffer_printf(&text, "%s%s %d/%d%s", wait->extends ? "+" : "", wait->runnable ? "runnable" : "blocked",
                          (int)wait->length_ns, (int)wait->weight_ns, wait->unfinished ? "..." : "");
            wait++;
        }
    }
    assert_string_equal(buffer_string(&text), expected);
    batch_clear(&fixture->batch);
}

TEST(splits_a_wait_at_its_waking)
{
    FIXTURE fixture = {0};
    report_waking(&fixture, 150, (struct raw_waking){TID, 100});
    report(&fixture, 160, ended(100, 150, 160));
    assert_int_equal(fixture.batch.samples.items[1].time_ns, 100);
    assert_int_equal(fixture.batch.samples.items[2].time_ns, 150);
    assert_batch(&fixture, "waker with 2 frames, blocked 50/50, runnable 10/10");
}

TEST(passes_on_only_the_parts_that_were_sampled)
{
    FIXTURE fixture = {0};
    report(&fixture, 160, (struct raw_wait){.times = {100, 150, .blocked_weight_ns = 1000}});
    report(&fixture, 260, (struct raw_wait){.times = {200, 250, .runnable_weight_ns = 1000}});
    report(&fixture, 360, (struct raw_wait){.times = {300, 350, .blame_ns = 1000}});
    assert_batch(&fixture, "blocked 50/1000, runnable 10/1000, blocked 50/0");
}

TEST(a_waking_of_another_wait_is_not_used)
{
    FIXTURE fixture = {0};
    report_waking(&fixture, 90, (struct raw_waking){TID, 80});
    report(&fixture, 150, ended(100, 150, 150));
    assert_batch(&fixture, "blocked 50/50");
}

TEST(a_broadcast_shares_its_stack_unless_that_was_lost)
{
    FIXTURE fixture = {0};
    report_waking(&fixture, 149, (struct raw_waking){TID + 100, 50});
    report_waking(&fixture, 150, (struct raw_waking){TID, 100, .same_stack = true});
    report(&fixture, 150, ended(100, 150, 150));
    report_waking(&fixture, 250, (struct raw_waking){TID, 200, .same_stack = true});
    report(&fixture, 250, ended(200, 250, 250));
    assert_batch(&fixture, "waker with 2 frames, blocked 50/50, blocked 50/50");
}

TEST(a_long_wait_is_passed_on_in_pieces)
{
    FIXTURE fixture = {0};
    report_blocked(&fixture, 100, 600, false);
    report_blocked(&fixture, 100, 1100, true);
    report_waking(&fixture, 1200, (struct raw_waking){TID, 100});
    report(&fixture, 1210, ended(100, 1200, 1210));
    report_blocked(&fixture, 100, 1190, true); /* late */
    assert_batch(&fixture,
                 "blocked 500/500..., +blocked 500/500..., waker with 2 frames, +blocked 100/100, runnable 10/10");
}

TEST(a_wait_whose_first_report_was_lost_is_charged_whole_at_its_end)
{
    FIXTURE fixture = {0};
    report_blocked(&fixture, 100, 1100, true);
    report(&fixture, 1200, ended(100, 1200, 1200));
    assert_batch(&fixture, "blocked 1100/1100");
}

TEST(a_wait_whose_end_was_lost_is_closed_and_not_lengthened)
{
    FIXTURE fixture = {0};
    report_blocked(&fixture, 100, 600, false);
    report(&fixture, 950, ended(900, 950, 950));
    assert_batch(&fixture, "blocked 500/500..., +blocked 0/0, blocked 50/50");
}

TEST(a_wait_is_clipped_to_the_recording)
{
    FIXTURE fixture = {.ledger = {.start_ns = 100, .end_ns = 1000}};
    report(&fixture, 110, (struct raw_wait){.times = {90, 110, .blocked_weight_ns = 1000}});
    report_waking(&fixture, 1100, (struct raw_waking){TID, 900});
    report(&fixture, 1110, ended(900, 1100, 1110));
    report(&fixture, 1300, ended(1200, 1250, 1300));
    assert_batch(&fixture, "blocked 10/500, blocked 100/100...");
}

TEST(a_wait_that_death_ends_is_unfinished)
{
    FIXTURE fixture = {0};
    struct raw_wait wait = ended(100, 200, 210);
    wait.facts.flags = FACT_KILLED;
    report_waking(&fixture, 200, (struct raw_waking){TID, 100});
    report(&fixture, 210, wait);
    report_life(&fixture, 220, (struct raw_life){50, .ended = true});
    assert_batch(&fixture, "blocked 100/100..., runnable 10/10, lived 170 and ended");
}

TEST(a_life_counts_once_although_its_id_is_reused)
{
    FIXTURE fixture = {0};
    assert_ok(ledger_skip(&fixture.ledger, PID, TID, 120));
    report_life(&fixture, 200, (struct raw_life){100});
    report_life(&fixture, 300, (struct raw_life){100, .ended = true});
    report_life(&fixture, 299, (struct raw_life){100});
    report_life(&fixture, 700, (struct raw_life){600});
    assert_batch(&fixture, "lived 80, lived 100 and ended, lived 100");
}

TEST(forgets_threads_that_have_gone)
{
    FIXTURE fixture = {0};
    report_waking(&fixture, 150, (struct raw_waking){TID, 100});
    ledger_sweep(&fixture.ledger, &(struct process_table){0}, 200);
    assert_int_equal(fixture.ledger.accounts.count, 1);
    ledger_sweep(&fixture.ledger, &(struct process_table){0}, 10 * SECOND_NS);
    assert_int_equal(fixture.ledger.accounts.count, 0);
}

/* With no report lost, the total is the truth; with any lost, it is no more. No two pieces ever overlap. */
TEST(never_invents_time)
{
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        FIXTURE fixture = {0};
        uint64_t now_ns = 1, true_ns = 0, loss = round % 3;
        for (int i = 0; i < 20; i++) {
            uint64_t since_ns = now_ns += random_below(&seed, 50);
            for (uint64_t survey = 0, surveys = random_below(&seed, 3); survey < surveys; survey++) {
                now_ns += 1 + random_below(&seed, 50);
                if (random_below(&seed, 4) >= loss)
                    report_blocked(&fixture, since_ns, now_ns, survey > 0);
            }
            uint64_t woken_ns = now_ns += random_below(&seed, 50);
            now_ns += 1 + random_below(&seed, 5);
            true_ns += now_ns - since_ns;
            if (random_below(&seed, 4) >= loss)
                report(&fixture, now_ns, ended(since_ns, woken_ns, now_ns));
        }
        uint64_t total_ns = 0, done_ns = 0;
        for (size_t i = 0; i < fixture.batch.waits.count; i++) {
            assert_true(fixture.batch.samples.items[i].time_ns >= done_ns);
            done_ns = fixture.batch.samples.items[i].time_ns + fixture.batch.waits.items[i].length_ns;
            total_ns += fixture.batch.waits.items[i].weight_ns;
        }
        assert_in_range(total_ns, loss ? 0 : true_ns, true_ns);
    }
}

/* The pattern repeats in exactly one period, so a regular clock would see one kind of wait and never the others. */
TEST(short_waits_weigh_what_they_should_in_time_and_count)
{
    static const uint64_t lengths_ns[] = {900000, 90000, 10000};
    enum {
        ROUNDS = 400000
    };
    uint64_t seed = 2, weights_ns[ARRAY_SIZE(lengths_ns)] = {0}, total_ns = 0;
    struct wait_clock clock = {0};
    wait_clock_next_tick(&clock, PERIOD_NS, (uint32_t)random_next(&seed));
    for (size_t i = 0; i < ROUNDS * ARRAY_SIZE(lengths_ns); i++) {
        size_t kind = i % ARRAY_SIZE(lengths_ns);
        uint64_t weight_ns = wait_clock_weigh(&clock, lengths_ns[kind], PERIOD_NS, random_next(&seed));
        weights_ns[kind] += weight_ns;
        total_ns += weight_ns;
    }
    assert_int_equal(total_ns, (uint64_t)ROUNDS * PERIOD_NS);
    for (size_t kind = 0; kind < ARRAY_SIZE(lengths_ns); kind++)
        assert_in_range(weights_ns[kind] / lengths_ns[kind], ROUNDS * 0.95, ROUNDS * 1.05);
}

TEST(a_brief_thread_s_only_wait_is_not_favoured)
{
    uint64_t seed = 3, total_ns = 0;
    for (int thread = 0; thread < 100000; thread++) {
        struct wait_clock clock = {0};
        wait_clock_next_tick(&clock, PERIOD_NS, (uint32_t)random_next(&seed));
        total_ns += wait_clock_weigh(&clock, 100000, PERIOD_NS, random_next(&seed));
    }
    assert_in_range(total_ns / 100000, 97000, 103000);
}

RUN_TESTS(cmocka_unit_test(splits_a_wait_at_its_waking), cmocka_unit_test(passes_on_only_the_parts_that_were_sampled),
          cmocka_unit_test(a_waking_of_another_wait_is_not_used),
          cmocka_unit_test(a_broadcast_shares_its_stack_unless_that_was_lost),
          cmocka_unit_test(a_long_wait_is_passed_on_in_pieces),
          cmocka_unit_test(a_wait_whose_first_report_was_lost_is_charged_whole_at_its_end),
          cmocka_unit_test(a_wait_whose_end_was_lost_is_closed_and_not_lengthened),
          cmocka_unit_test(a_wait_is_clipped_to_the_recording), cmocka_unit_test(a_wait_that_death_ends_is_unfinished),
          cmocka_unit_test(a_life_counts_once_although_its_id_is_reused),
          cmocka_unit_test(forgets_threads_that_have_gone), cmocka_unit_test(never_invents_time),
          cmocka_unit_test(short_waits_weigh_what_they_should_in_time_and_count),
          cmocka_unit_test(a_brief_thread_s_only_wait_is_not_favoured))
