/* Retries, on a simulated clock. */
#include <errno.h>

#include "../scratch_folder.h"
#include "service/push/schedule.h"

struct world {
    struct scratch scratch;
    struct endpoint endpoint;
    struct schedule schedule;
    uint64_t now_ns, retry_after_ns;
    enum verdict usual; /* but "bad" always gets VERDICT_RETRY, and "banned" VERDICT_MISCONFIGURED */
    unsigned requests, accepted, given_up;
};

static void world_init(struct world *world)
{
    *world = (struct world){.schedule = {&world->endpoint}};
    scratch_init(&world->scratch);
    endpoint_init(&world->endpoint);
    assert_ok(spool_open(scratch_path(&world->scratch, "spool"), MIB, &world->schedule.spool));
}

static void world_deinit(struct world *world)
{
    spool_close(world->schedule.spool);
    schedule_deinit(&world->schedule);
    scratch_deinit(&world->scratch);
}

#define WORLD(name)                          \
    CLEANUP(world_deinit) struct world name; \
    world_init(&(name))

static void add(struct world *world, const char *body, unsigned count)
{
    while (count--)
        assert_ok(spool_add(world->schedule.spool, text_of(body)));
}

static void run_for(struct world *world, uint64_t seconds)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    for (uint64_t end_ns = world->now_ns + seconds * SECOND_NS, wake_ns; world->now_ns < end_ns;) {
        struct attempt attempt;
        if (!schedule_next(&world->schedule, world->now_ns, &attempt, &wake_ns)) {
            world->now_ns = MIN(wake_ns, end_ns);
            continue;
        }
        assert_ok(spool_read(world->schedule.spool, attempt.ticket, &body));
        enum verdict verdict = strcmp(body.bytes, "bad") == 0 ? VERDICT_RETRY : world->usual;
        verdict = strcmp(body.bytes, "banned") == 0 ? VERDICT_MISCONFIGURED : verdict;
        world->requests++;
        if (schedule_settle(&world->schedule, attempt, verdict, world->retry_after_ns, world->now_ns)) {
            assert_true(spool_remove(world->schedule.spool, attempt.ticket));
            ++*(verdict == VERDICT_ACCEPTED ? &world->accepted : &world->given_up);
        }
    }
}

TEST(an_outage_of_any_kind_loses_nothing_and_ends_soon)
{
    for (enum verdict verdict = VERDICT_RETRY; verdict <= VERDICT_MISCONFIGURED; verdict++) {
        WORLD(world);
        uint64_t cap_seconds = verdict == VERDICT_UNREACHABLE ? 5 : 30;
        world.usual = verdict;
        for (int i = 0; i < 240; i++) {
            add(&world, "good", 3);
            run_for(&world, 15);
        }
        assert_in_range(world.requests, 3600 / cap_seconds, 2 * 3600 / cap_seconds);
        world.usual = VERDICT_ACCEPTED;
        run_for(&world, cap_seconds);
        assert_int_equal(world.accepted, 720);
    }
}

TEST(profiles_that_always_fail_hold_up_nothing_and_are_given_up)
{
    WORLD(world);
    add(&world, "banned", 1);
    add(&world, "bad", 49);
    add(&world, "good", 1);
    run_for(&world, 1);
    assert_int_equal(world.accepted, 1);
    for (unsigned i = 1; i <= 60; i++) {
        add(&world, "good", 20);
        run_for(&world, 15);
    }
    assert_int_equal(world.accepted, 1201);
    assert_int_equal(world.given_up, 50);
}

TEST(a_profile_that_fails_alone_is_kept)
{
    WORLD(world);
    add(&world, "bad", 1);
    run_for(&world, 3600);
    assert_int_equal(world.given_up, 0);
    add(&world, "good", 1);
    run_for(&world, 1);
    assert_int_equal(world.accepted, 1);
}

TEST(retry_after_is_kept_to_even_in_a_hurry)
{
    WORLD(world);
    add(&world, "good", 2);
    world.usual = VERDICT_RETRY;
    world.retry_after_ns = 100 * SECOND_NS;
    run_for(&world, 50);
    world.usual = VERDICT_ACCEPTED;
    schedule_hurry(&world.schedule);
    run_for(&world, 49);
    assert_int_equal(world.requests, 1);
    run_for(&world, 2);
    assert_int_equal(world.accepted, 2);
}

static enum verdict judge(const struct endpoint *endpoint, unsigned status, const char *body, const char *cause)
{
    struct client_reply reply = {.status = status, .body = {(char *)body, strlen(body)}};
    CLEANUP(buffer_deinit) struct buffer said = {0};
    enum verdict verdict = verdict_of(endpoint, NULL, &reply, &said);
    if (cause)
        assert_string_equal(buffer_string(&said), cause);
    return verdict;
}

TEST(each_protocol_has_its_own_rules)
{
    static const struct {
        unsigned status;
        enum verdict connect, otlp;
    } rules[] = {
        {200, VERDICT_ACCEPTED, VERDICT_ACCEPTED},
        {303, VERDICT_MISCONFIGURED, VERDICT_MISCONFIGURED},
        {400, VERDICT_REFUSED, VERDICT_REFUSED},
        {401, VERDICT_MISCONFIGURED, VERDICT_MISCONFIGURED},
        {404, VERDICT_MISCONFIGURED, VERDICT_MISCONFIGURED},
        {408, VERDICT_RETRY, VERDICT_REFUSED},
        {409, VERDICT_RETRY, VERDICT_REFUSED},
        {413, VERDICT_REFUSED, VERDICT_REFUSED},
        {429, VERDICT_RETRY, VERDICT_RETRY},
        {500, VERDICT_RETRY, VERDICT_REFUSED},
        {503, VERDICT_RETRY, VERDICT_RETRY},
    };
    struct endpoint connect = {.retries_429 = true}, otlp = {.protocol = PROTOCOL_OTLP, .retries_429 = true};
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
        assert_int_equal(judge(&connect, rules[i].status, "", NULL), rules[i].connect);
        assert_int_equal(judge(&otlp, rules[i].status, "", NULL), rules[i].otlp);
    }
    assert_int_equal(judge(&(struct endpoint){0}, 429, "", NULL), VERDICT_REFUSED);
    assert_int_equal(judge(&connect, 200, "<html>", NULL), VERDICT_MISCONFIGURED);
    assert_int_equal(judge(&otlp, 200, "\x0a\x06\x08\x01\x12\x02no", "rejected: no"), VERDICT_REFUSED);
    assert_int_equal(judge(&otlp, 200, "\x0a\x06\x12\x04hint", ""), VERDICT_ACCEPTED);
    judge(&otlp, 400, "\x08\x03\x12\x03old", "HTTP status 400: old");
}

TEST(a_cause_has_neither_secrets_nor_controls)
{
    struct endpoint endpoint = {.credentials.text = (char *)"s3cret"};
    judge(&endpoint, 401, "no such token: s3cret", "HTTP status 401");
    judge(&endpoint, 400, "a\x1b[2Jb\n", "HTTP status 400: a\\x1b[2Jb");
}

TEST(a_broken_reply_is_judged_by_how_far_it_came)
{
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    struct endpoint endpoint = {0};
    struct error unsent = {ENOTCONN, (char *)"refused"}, cut = {0, (char *)"timeout"};
    assert_int_equal(verdict_of(&endpoint, &unsent, &(struct client_reply){0}, &cause), VERDICT_UNREACHABLE);
    assert_int_equal(verdict_of(&endpoint, &cut, &(struct client_reply){0}, &cause), VERDICT_RETRY);
    assert_int_equal(verdict_of(&endpoint, &cut, &(struct client_reply){200}, &cause), VERDICT_ACCEPTED);
}

RUN_TESTS(cmocka_unit_test(an_outage_of_any_kind_loses_nothing_and_ends_soon),
          cmocka_unit_test(profiles_that_always_fail_hold_up_nothing_and_are_given_up),
          cmocka_unit_test(a_profile_that_fails_alone_is_kept),
          cmocka_unit_test(retry_after_is_kept_to_even_in_a_hurry), cmocka_unit_test(each_protocol_has_its_own_rules),
          cmocka_unit_test(a_cause_has_neither_secrets_nor_controls),
          cmocka_unit_test(a_broken_reply_is_judged_by_how_far_it_came))
