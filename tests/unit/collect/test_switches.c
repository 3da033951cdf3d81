#include "../unit.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "collect/switch_tracker.h"

#define MS MILLISECOND_NS
#define START_NS SECOND_NS

enum {
    PID = 10,
    STRANGER = 99,
    THREADS = 6
};

struct bench {
    struct switch_tracker *tracker;
    struct buffer text;
    struct event_sink sink;
};

/* In milliseconds from the start: "tid:kind since-until", then marks. */
static struct error *print_report(void *text, const struct event *event)
{
    const struct raw_wait *wait = &event->wait;
    bool is_life = event->kind == EVENT_ALIVE;
    if (is_life && !event->life.ended)
        return NULL;
    const char *kind = is_life ? "life" : wait->times.runnable_weight_ns ? "runnable" : "blocked";
    uint64_t since_ns = is_life ? event->life.since_ns : wait->times.since_ns;
    buffer_printf(text, "%u:%s %" PRIu64 "-%" PRIu64, event->tid, kind, (since_ns - START_NS) / MS,
                  (event->time_ns - START_NS) / MS);
    if (!is_life)
        buffer_printf(text, "%s%s%s%s", wait->goes_on ? "..." : "", wait->repeated ? " again" : "",
                      event->sample.copy_count ? " stack" : "", wait->facts.flags & FACT_FUTEX_WORDS ? " words" : "");
    buffer_printf(text, ", ");
    return NULL;
}

static bool is_target(uint32_t pid)
{
    return pid != STRANGER;
}

static void set_up(struct bench *bench)
{
    *bench = (struct bench){.sink = {print_report, &bench->text}};
    assert_ok(switch_tracker_create((struct switch_settings){MS, 1, is_target}, &bench->tracker));
    assert_ok(switch_tracker_follow(bench->tracker, PID, PID, START_NS));
    switch_tracker_start(bench->tracker, START_NS);
}

static void tear_down(struct bench *bench)
{
    switch_tracker_destroy(bench->tracker);
    buffer_deinit(&bench->text);
}

#define BENCH(name)                       \
    CLEANUP(tear_down) struct bench name; \
    set_up(&(name))

static void give(struct bench *bench, struct event event)
{
    assert_ok(switch_tracker_handle(bench->tracker, &event, bench->sink));
}

static void at(struct bench *bench, uint64_t ms, enum event_kind kind, uint32_t tid)
{
    struct event event = {kind, START_NS + ms * MS, PID, tid};
    if (kind == EVENT_FORK)
        event.parent.pid = event.parent.tid = PID;
    give(bench, event);
}

static struct probe *probes_at(struct bench *bench, uint64_t ms)
{
    assert_ok(switch_tracker_choose_probes(bench->tracker, START_NS + ms * MS));
    return switch_tracker_requests(bench->tracker);
}

static struct probe *survey_at(struct bench *bench, uint64_t ms)
{
    assert_ok(switch_tracker_survey(bench->tracker, START_NS + ms * MS, 0, bench->sink));
    return switch_tracker_requests(bench->tracker);
}

/* A blocked thread is found in a futex. */
static void answer(struct bench *bench, struct probe *probe, uint64_t ms, enum probe_state state)
{
    assert_non_null(probe);
    assert_null(probe->next);
    probe->time_ns = START_NS + ms * MS;
    probe->state = state;
    probe->inner_tid = state == PROBE_UNKNOWN ? 0 : 1;
    if (state == PROBE_BLOCKED) {
        probe->facts = (struct wait_facts){FACT_FUTEX_WORDS, SYSCALL_FUTEX, {0x5000}};
        probe->outcome = WALK_MISSED;
    }
    assert_ok(switch_tracker_take_probe(bench->tracker, probe, bench->sink));
    probe_destroy(probe);
}

static void expect(struct bench *bench, const char *reports)
{
    assert_string_equal(buffer_string(&bench->text), reports);
    buffer_deinit(&bench->text);
    bench->text = (struct buffer){0};
}

TEST(a_life_is_runnable_from_its_fork_and_silent_after_its_exit)
{
    BENCH(bench);
    at(&bench, 1, EVENT_FORK, 11);
    at(&bench, 3, EVENT_SWITCH_IN, 11);
    at(&bench, 4, EVENT_SWITCH_OUT, 11);
    at(&bench, 9, EVENT_SWITCH_IN, 11);
    give(&bench, (struct event){EVENT_SWITCH_OUT, START_NS + 10 * MS, PID, 11, .preempted = true});
    at(&bench, 12, EVENT_SWITCH_IN, 11);
    at(&bench, 13, EVENT_EXIT, 11);
    at(&bench, 14, EVENT_SWITCH_OUT, 11);
    at(&bench, 20, EVENT_SWITCH_IN, 11);
    at(&bench, 21, EVENT_SWITCH_OUT, 11);
    expect(&bench, "11:runnable 1-3, 11:blocked 4-9, 11:runnable 10-12, 11:life 1-13, ");

    at(&bench, 50, EVENT_FORK, 11);
    at(&bench, 52, EVENT_SWITCH_IN, 11);
    give(&bench, (struct event){EVENT_SWITCH_OUT, START_NS + 60 * MS, STRANGER, STRANGER});
    give(&bench, (struct event){EVENT_SWITCH_IN, START_NS + 70 * MS, STRANGER, STRANGER});
    expect(&bench, "11:runnable 50-52, ");
}

TEST(a_probe_counts_only_for_the_wait_that_it_was_meant_for)
{
    BENCH(bench);
    at(&bench, 1, EVENT_SWITCH_OUT, PID);
    assert_null(probes_at(&bench, 2));
    struct probe *late = probes_at(&bench, 5);
    at(&bench, 6, EVENT_SWITCH_IN, PID);
    at(&bench, 7, EVENT_SWITCH_OUT, PID);
    answer(&bench, late, 8, PROBE_BLOCKED);
    expect(&bench, "10:blocked 1-6, ");

    answer(&bench, probes_at(&bench, 10), 11, PROBE_BLOCKED);
    assert_null(probes_at(&bench, 20));
    struct probe *words = survey_at(&bench, 30);
    assert_int_equal(words->request.futex, 0x5000);
    assert_true(switch_tracker_is_surveying(bench.tracker));
    answer(&bench, words, 31, PROBE_BLOCKED);
    assert_false(switch_tracker_is_surveying(bench.tracker));
    at(&bench, 40, EVENT_SWITCH_IN, PID);
    expect(&bench, "10:blocked 7-11... stack words, 10:blocked 7-31... again words, 10:blocked 7-40 again, ");
}

TEST(a_thread_without_records_waits_only_if_a_probe_says_so)
{
    BENCH(bench);
    answer(&bench, survey_at(&bench, 10), 11, PROBE_RUNNING);
    answer(&bench, survey_at(&bench, 20), 21, PROBE_UNKNOWN);
    expect(&bench, "");
    answer(&bench, survey_at(&bench, 30), 31, PROBE_BLOCKED);
    expect(&bench, "10:blocked 0-31... stack words, ");
}

TEST(a_thread_that_may_have_no_events_never_waits)
{
    BENCH(bench);
    at(&bench, 1, EVENT_EXIT, PID);
    assert_ok(switch_tracker_note(bench.tracker, PID, 11, START_NS));
    answer(&bench, survey_at(&bench, 10), 11, PROBE_BLOCKED);
    answer(&bench, survey_at(&bench, 20), 21, PROBE_GONE);
    expect(&bench, "10:life 0-1, 11:life 0-0, ");
}

TEST(a_refused_probe_leaves_a_wait_its_length)
{
    BENCH(bench);
    at(&bench, 1, EVENT_SWITCH_OUT, PID);
    answer(&bench, survey_at(&bench, 10), 11, PROBE_UNKNOWN);
    expect(&bench, "10:blocked 1-11..., ");
}

TEST(a_thread_whose_exit_was_lost_does_not_wait_for_ever)
{
    BENCH(bench);
    at(&bench, 1, EVENT_SWITCH_OUT, PID);
    answer(&bench, probes_at(&bench, 5), 6, PROBE_GONE);
    assert_null(survey_at(&bench, 100));
    expect(&bench, "10:life 0-1, ");
}

TEST(a_gap_is_counted_also_if_no_thread_was_waiting_as_it_began)
{
    BENCH(bench);
    at(&bench, 1, EVENT_SWITCH_IN, PID);
    at(&bench, 10, EVENT_SWITCH_GAP_BEGINS, 0);
    at(&bench, 30, EVENT_SWITCH_GAP_ENDS, 0);
    assert_int_equal(switch_tracker_lost_ns(bench.tracker), 20 * MS);
}

TEST(no_wait_reaches_into_a_gap_and_its_time_is_counted)
{
    BENCH(bench);
    at(&bench, 1, EVENT_SWITCH_OUT, PID);
    at(&bench, 10, EVENT_SWITCH_GAP_BEGINS, 0);
    at(&bench, 12, EVENT_SWITCH_GAP_BEGINS, 0);
    at(&bench, 15, EVENT_SWITCH_GAP_ENDS, 0);
    at(&bench, 16, EVENT_SWITCH_OUT, PID);
    at(&bench, 30, EVENT_SWITCH_GAP_ENDS, 0);
    at(&bench, 35, EVENT_SWITCH_IN, PID);
    expect(&bench, "10:blocked 1-10, 10:blocked 30-35, ");
    assert_int_equal(switch_tracker_lost_ns(bench.tracker), 20 * MS);
}

TEST(an_exec_by_another_thread_takes_over_the_first_id)
{
    BENCH(bench);
    at(&bench, 1, EVENT_FORK, 11);
    at(&bench, 1, EVENT_SWITCH_IN, 11);
    at(&bench, 5, EVENT_EXIT, PID);
    at(&bench, 6, EVENT_EXEC, PID);
    at(&bench, 7, EVENT_SWITCH_OUT, PID);
    at(&bench, 9, EVENT_SWITCH_IN, PID);
    expect(&bench, "10:life 0-5, 11:life 1-6, 10:blocked 7-9, ");
}

TEST(probes_are_rationed)
{
    BENCH(bench);
    for (uint32_t tid = 100; tid < 10100; tid++)
        at(&bench, 1, EVENT_SWITCH_OUT, tid);
    size_t count = 0;
    for (uint64_t ms = 5; ms <= 1000; ms += 5) {
        CLEANUP(probe_destroy_pointer) struct probe *probes = probes_at(&bench, ms);
        for (const struct probe *probe = probes; probe; probe = probe->next)
            count++;
    }
    assert_in_range(count, 1000, 1300);
}

/* What really happened to a thread, and what has been said of it. */
struct truth {
    bool is_waiting;
    uint64_t since_ns, waited_ns;
    uint64_t reported_until_ns, weight_ns;
};

static struct error *check_report(void *threads, const struct event *event)
{
    struct truth *thread = (struct truth *)threads + (event->tid - PID);
    const struct wait_times *times = &event->wait.times;
    assert_true(thread->is_waiting && times->since_ns >= thread->since_ns);
    assert_true(times->since_ns >= thread->reported_until_ns && event->time_ns > times->since_ns);
    thread->reported_until_ns = event->time_ns;
    thread->weight_ns += times->blocked_weight_ns + times->runnable_weight_ns;
    return NULL;
}

static void simulate(uint64_t seed, bool loses)
{
    BENCH(bench);
    struct truth threads[THREADS] = {0};
    bench.sink = (struct event_sink){check_report, threads};
    bool in_gap = false;
    uint64_t time_ns = START_NS;
    for (int step = 0; step < 20000; step++) {
        time_ns += 1 + random_below(&seed, random_below(&seed, 500) ? 50 * MICROSECOND_NS : 20 * MS);
        if (loses && !random_below(&seed, in_gap ? 20 : 500))
            give(&bench,
                 (struct event){(in_gap = !in_gap) ? EVENT_SWITCH_GAP_BEGINS : EVENT_SWITCH_GAP_ENDS, time_ns++});
        uint32_t index = (uint32_t)random_below(&seed, THREADS);
        struct truth *thread = &threads[index];
        if (!in_gap || random_below(&seed, 2))
            give(&bench, (struct event){thread->is_waiting ? EVENT_SWITCH_IN : EVENT_SWITCH_OUT, time_ns, PID,
                                        PID + index, .preempted = random_below(&seed, 2)});
        thread->waited_ns += thread->is_waiting ? time_ns - thread->since_ns : 0;
        thread->is_waiting = !thread->is_waiting;
        thread->since_ns = time_ns;
    }
    for (const struct truth *thread = threads; !loses && thread < threads + THREADS; thread++)
        assert_in_range(thread->weight_ns, thread->waited_ns - MS, thread->waited_ns + MS);
    assert_int_equal(switch_tracker_lost_ns(bench.tracker) > 0, loses);
}

TEST(weights_add_up_to_within_a_period)
{
    for (uint64_t seed = 0; seed < 10; seed++)
        simulate(seed, false);
}

TEST(lost_records_invent_no_wait)
{
    for (uint64_t seed = 0; seed < 10; seed++)
        simulate(seed, true);
}

RUN_TESTS(cmocka_unit_test(a_life_is_runnable_from_its_fork_and_silent_after_its_exit),
          cmocka_unit_test(a_probe_counts_only_for_the_wait_that_it_was_meant_for),
          cmocka_unit_test(a_thread_without_records_waits_only_if_a_probe_says_so),
          cmocka_unit_test(a_thread_that_may_have_no_events_never_waits),
          cmocka_unit_test(a_refused_probe_leaves_a_wait_its_length),
          cmocka_unit_test(a_thread_whose_exit_was_lost_does_not_wait_for_ever),
          cmocka_unit_test(a_gap_is_counted_also_if_no_thread_was_waiting_as_it_began),
          cmocka_unit_test(no_wait_reaches_into_a_gap_and_its_time_is_counted),
          cmocka_unit_test(an_exec_by_another_thread_takes_over_the_first_id), cmocka_unit_test(probes_are_rationed),
          cmocka_unit_test(weights_add_up_to_within_a_period), cmocka_unit_test(lost_records_invent_no_wait))
