#include "analysis/waits.h"
#include "analysis/wakeups.h"
#include "wait_story.h"

#define STORY CLEANUP(profile_destroy_pointer) struct profile *profile = story_begin()
#define ANALYSE(...)                                                   \
    CLEANUP(wait_analysis_deinit) struct wait_analysis analysis = {0}; \
    assert_ok(wait_analysis_init(&analysis, profile, &(struct selection){__VA_ARGS__}, NULL))

#define assert_ms(nanoseconds, ms) assert_float_equal((double)(nanoseconds) / 1e6, ms, 0.5)

static const char *role_of(const struct wait_analysis *analysis, const struct wait_group *group)
{
    return timeline_role_name(&analysis->timeline, group->key.role).bytes;
}

static const char *function_of(const struct wait_analysis *analysis, const struct wait_group *group)
{
    return site_function(&analysis->timeline.sites, group->key.site)->name.bytes;
}

/* In each 100 ms, a client waits 90 for a worker, which parses for 20 and waits 70 for a thread that writes. */
static struct profile *tell_requests(void)
{
    struct profile *profile = story_begin();
    for (unsigned at = 0; at < STORY_MS; at += 100) {
        story_run(profile, 1, "client", at, at + 10);
        WAIT(profile, 1, "client;sem_wait", CAUSE_CONDITION, at + 10, at + 100, .waker = 2);
        WAIT(profile, 2, "worker;next;sem_wait", CAUSE_CONDITION, at, at + 10, .waker = 1);
        story_run(profile, 2, "worker;parse", at + 10, at + 30);
        WAIT(profile, 2, "worker;store;sem_wait", CAUSE_CONDITION, at + 30, at + 100, .waker = 3);
        WAIT(profile, 3, "writer;sem_wait", CAUSE_CONDITION, at, at + 30, .waker = 2);
        WAIT(profile, 3, "writer;commit;fsync", CAUSE_DISK, at + 30, at + 100, .flags = WAIT_INTERRUPT_WOKE);
    }
    WAIT(profile, STORY_PID, "main;pthread_join", CAUSE_CHILD, 0, STORY_MS, .waker = 1);
    for (uint32_t tid = 10; tid < 60; tid++)
        WAIT(profile, tid, "pool;sem_wait", CAUSE_CONDITION, 0, STORY_MS, .waker = STORY_PID);
    return profile;
}

TEST(the_end_of_a_chain_ranks_above_an_idle_pool_and_a_join)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = tell_requests();
    ANALYSE();
    const struct wait_group *root = analysis.chains.roots.rows.items;
    assert_string_equal(role_of(&analysis, root), "writer");
    assert_int_equal(root->key.state, CAUSE_DISK);
    assert_string_equal(function_of(&analysis, root), "commit");
    struct wait_group_list victims = wait_groups_of(&analysis.chains.victims, root->id);
    assert_int_equal(victims.count, 2);
    assert_ms(victims.items[0].weight, 700);
    assert_ms(victims.items[1].weight, 700);
    assert_string_equal(role_of(&analysis, root + 1), "worker");
    assert_string_equal(function_of(&analysis, wait_groups_of(&analysis.chains.places, root[1].id).items), "parse");
    assert_string_equal(role_of(&analysis, analysis.chains.others.rows.items), "pool");
    assert_int_equal(analysis.chains.others.rows.items[0].threads, 50);
}

TEST(a_selection_chooses_the_victims_and_hides_no_root)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = tell_requests();
    ANALYSE(.focus = "^client$", .by_time = true, .from_ns = story_ns(50), .until_ns = story_ns(200));
    const struct wait_group *root = analysis.chains.roots.rows.items;
    assert_string_equal(role_of(&analysis, root), "writer");
    assert_ms(root->weight, 50 + 70);
    const struct wait_group *client = wait_groups_of(&analysis.chains.victims, root->id).items;
    assert_string_equal(role_of(&analysis, wait_groups_of(&analysis.chains.vias, client->id).items), "worker");
}

static void tell_consumers(struct profile *profile)
{
    for (unsigned at = 0; at < STORY_MS; at += 100) {
        for (uint32_t tid = 1; tid <= 8; tid++)
            WAIT(profile, tid, "consumer;sem_wait", CAUSE_CONDITION, at, at + 100, .waker = STORY_PID);
    }
}

TEST(an_idle_producer_holds_up_nobody)
{
    STORY;
    tell_consumers(profile);
    WAIT(profile, STORY_PID, "main;poll", CAUSE_POLL, 0, STORY_MS);
    ANALYSE();
    assert_int_equal(analysis.chains.roots.rows.count, 0);
    const struct wait_group *reason =
        wait_groups_of(&analysis.chains.reasons, analysis.chains.others.rows.items->id).items;
    assert_int_equal(reason->key.state, CAUSE_POLL);
}

TEST(a_busy_producer_holds_up_its_pool_once)
{
    STORY;
    tell_consumers(profile);
    story_run(profile, STORY_PID, "main;produce", 0, STORY_MS);
    ANALYSE();
    assert_int_equal(analysis.chains.roots.rows.items->key.state, STATE_RUNNING);
    assert_ms(analysis.chains.roots.rows.items->weight, 900); /* the last turn ends the pool */
}

TEST(a_service_thread_that_is_seldom_called_is_not_held_up)
{
    STORY;
    WAIT(profile, 1, "collector;sem_wait", CAUSE_CONDITION, 0, 600, .waker = STORY_PID);
    story_run(profile, 1, "collector;mark", 600, 700);
    WAIT(profile, 1, "collector;sem_wait", CAUSE_CONDITION, 700, STORY_MS, .flags = WAIT_UNFINISHED);
    story_run(profile, STORY_PID, "main;allocate", 0, STORY_MS);
    ANALYSE();
    assert_int_equal(analysis.chains.roots.rows.count, 0);
}

TEST(timeouts_in_a_loop_are_one_wait)
{
    STORY;
    WAIT(profile, STORY_PID, "main;collect", CAUSE_CONDITION, 0, 300, .flags = WAIT_INTERRUPT_WOKE);
    WAIT(profile, STORY_PID, "main;collect", CAUSE_CONDITION, 300, 400, .waker = 1);
    story_run(profile, 1, "compress", 0, 400);
    ANALYSE();
    assert_ms(analysis.chains.roots.rows.items->weight, 400);
}

/* Forty threads queue at once and hold the lock for 10 ms each, the first in a sleep. */
static struct profile *tell_convoy(void)
{
    struct profile *profile = story_begin();
    uint32_t lock = story_mutex(profile, "_ZN5cache4lockE", 8);
    WAIT(profile, 1, "first;nap;sleep", CAUSE_SLEEP, 0, 10);
    story_blame(profile, 1, "first;pthread_mutex_unlock", lock, 10, 39 * 10);
    for (uint32_t tid = 2; tid <= 40; tid++) {
        WAIT(profile, tid, "other;pthread_mutex_lock;futex_wait", CAUSE_LOCK, 0, (tid - 1) * 10, tid - 1,
             .subject = lock);
        story_run(profile, tid, "other;update", (tid - 1) * 10, tid * 10);
        if (tid < 39)
            story_blame(profile, tid, "other;pthread_mutex_unlock", lock, tid * 10, (40 - tid) * 10);
    }
    return profile;
}

TEST(a_convoy_longer_than_any_chain_is_traced_to_each_holder)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = tell_convoy();
    ANALYSE();
    const struct lock *lock = analysis.locks.locks.items;
    assert_string_equal(lock->name.bytes, "cache::lock+0x8");
    assert_ms(lock->total.weight, 7800);
    assert_ms(lock->total.longest_ns, 390);
    assert_ms(lock->unattributed, 10);
    assert_float_equal(lock->histogram[4], 9, 0);
    assert_float_equal(lock->histogram[5], 30, 0);
    assert_string_equal(function_of(&analysis, analysis.locks.waiters.rows.items), "pthread_mutex_lock");
    assert_ms(wait_groups_of(&analysis.locks.holders, lock->id).items[1].weight, 390);
    const struct wait_group *roots = analysis.chains.roots.rows.items;
    assert_int_equal(analysis.chains.roots.rows.count, 2);
    assert_int_equal(roots[1].key.state, CAUSE_SLEEP);
    assert_float_equal(roots[1].weight / (roots[0].weight + roots[1].weight), 390.0 / 7800, 0.002);
}

TEST(selecting_waiters_keeps_their_holders)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = tell_convoy();
    ANALYSE(.thread = "40");
    assert_true(analysis.locks.locks.items->blame_scaled);
    assert_ms(wait_group_list_weight(wait_groups_of(&analysis.locks.holders, 0), 0), 389.5);
}

TEST(many_alike_locks_are_one_row_and_sampled_waits_count_in_full)
{
    STORY;
    for (uint32_t i = 0; i < 100; i++) {
        WAIT(profile, 1, "audit", CAUSE_LOCK, i, i + 0.05, .subject = story_mutex(profile, "", 64 * i),
             .stands_for = 20);
        WAIT(profile, 2, "put", CAUSE_LOCK, i, i + 0.5, .subject = story_mutex(profile, "stripes", 40 * i));
    }
    WAIT(profile, 3, "rare", CAUSE_LOCK, 0, 1, .subject = story_mutex(profile, "", 8));
    WAIT(profile, 4, "put", CAUSE_LOCK, 0, 40, .subject = story_mutex(profile, "stripes", 0x5000));
    ANALYSE();
    const struct lock *locks = analysis.locks.locks.items;
    assert_int_equal(analysis.locks.locks.count, 4);
    assert_string_equal(locks[0].name.bytes, "any mutex in audit");
    assert_float_equal(locks[0].total.waits, 2000, 0.01);
    assert_true(locks[0].total.estimated && !locks[1].total.estimated);
    assert_string_equal(locks[1].name.bytes, "stripes+*");
    assert_string_equal(locks[2].name.bytes, "stripes+0x5000");
    assert_string_equal(locks[3].name.bytes, "mutex 0x1008 in rare");
}

#define STUCK (WAIT_UNFINISHED | WAIT_UNTIMED)

static struct told_wait stuck_on(struct profile *profile, uint32_t tid, uint32_t owner)
{
    return (struct told_wait){tid, "work", CAUSE_LOCK, 100, STORY_MS, 0, owner, STUCK, story_mutex(profile, "", owner)};
}

static size_t count_stalls(const struct profile *profile, enum stall_kind kind)
{
    ANALYSE();
    size_t count = 0;
    VECTOR_EACH(stall, &analysis.stalls.stalls)
        count += stall->kind == kind;
    return count;
}

TEST(a_cycle_is_shown_whole_if_any_thread_behind_it_is_selected)
{
    STORY;
    story_wait(profile, stuck_on(profile, 5, 4));
    story_wait(profile, stuck_on(profile, 4, 2));
    story_wait(profile, stuck_on(profile, 1, 2));
    story_wait(profile, stuck_on(profile, 2, 3));
    WAIT(profile, 3, "work;pthread_join", CAUSE_CHILD, 300, STORY_MS, .owner = 1, .flags = STUCK);
    story_wait(profile, stuck_on(profile, 6, 6));
    assert_int_equal(count_stalls(profile, STALL_DEADLOCK), 2);
    ANALYSE(.thread = "5");
    const struct stall *stall = analysis.stalls.stalls.items;
    assert_int_equal(analysis.stalls.stalls.count, 1);
    assert_int_equal(stall->member_count, 3);
    assert_ms(stall->since_ns, 300);
    assert_int_equal(wait_groups_of(&analysis.stalls.behind, stall->id).items->threads, 2);
}

TEST(near_misses_are_no_deadlocks)
{
    enum {
        REAL,
        KILLED,
        TIMED,
        ENDED,
        NOT_AT_ONCE,
        SEEN_APART,
        RAN_LATER,
        OTHER_OWNER_OF_ID,
        DEAD_OWNER,
        CASES
    };
    for (int kind = REAL; kind < CASES; kind++) {
        STORY;
        struct told_wait first = stuck_on(profile, 1, 2), second = stuck_on(profile, 2, 1);
        second.flags &= kind == TIMED ? ~WAIT_UNTIMED : kind == ENDED ? ~WAIT_UNFINISHED : ~0;
        first.flags |= kind == DEAD_OWNER ? WAIT_OWNER_DEAD : 0;
        first.until = kind == NOT_AT_ONCE ? 950 : kind == SEEN_APART ? 500 : STORY_MS;
        second.from = kind == NOT_AT_ONCE ? 960 : 100;
        second.pid = kind == OTHER_OWNER_OF_ID ? 200 : 0;
        story_wait(profile, first);
        story_wait(profile, second);
        if (kind == RAN_LATER || kind == OTHER_OWNER_OF_ID)
            story_run(profile, 2, "work;go_on", STORY_MS, STORY_MS + 1);
        if (kind == KILLED) {
            WAIT(profile, 2, "work", CAUSE_CPU, STORY_MS, STORY_MS + 1);
            story_run(profile, 2, "work", STORY_MS + 1, STORY_MS + 3);
        }
        assert_int_equal(count_stalls(profile, STALL_DEADLOCK), kind == REAL || kind == KILLED);
        assert_int_equal(count_stalls(profile, STALL_DEAD_OWNER), kind == DEAD_OWNER);
    }
}

TEST(a_lock_held_for_a_moment_at_the_end_is_no_news)
{
    STORY;
    struct told_wait wait = stuck_on(profile, 1, 2);
    wait.from = 995;
    story_wait(profile, wait);
    story_run(profile, 2, "spin", 900, STORY_MS);
    assert_int_equal(count_stalls(profile, STALL_HELD), 0);
    story_wait(profile, stuck_on(profile, 3, 2));
    ANALYSE();
    assert_int_equal(stall_owner_activity(&analysis.timeline, analysis.stalls.stalls.items).state, STATE_RUNNING);
}

TEST(deadlocks_are_exactly_the_untimed_cycles)
{
    enum {
        THREADS = 24
    };
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        STORY;
        uint32_t owners[THREADS + 1] = {0};
        for (uint32_t tid = 1; tid <= THREADS; tid++) {
            struct told_wait wait = stuck_on(profile, tid, (uint32_t)random_below(&seed, THREADS + 1));
            wait.flags = random_below(&seed, 6) ? STUCK : WAIT_UNFINISHED;
            owners[tid] = wait.flags == STUCK ? wait.owner : 0;
            story_wait(profile, wait);
        }
        uint64_t expected = 0, found = 0;
        for (uint32_t tid = 1; tid <= THREADS; tid++) {
            for (uint32_t steps = 0, at = owners[tid]; steps < THREADS; steps++, at = owners[at])
                expected |= (uint64_t)(at == tid) << tid;
        }
        ANALYSE();
        VECTOR_EACH(member, &analysis.stalls.members)
            found |= UINT64_C(1) << analysis.timeline.tasks.items[(*member)->task].tid;
        assert_int_equal(found, expected);
    }
}

/* Waits overlap and wake each other in circles, as only a damaged or merged file has it. */
TEST(no_time_is_invented_whatever_the_waits)
{
    uint64_t seed = 2;
    for (int round = 0; round < 30; round++) {
        STORY;
        for (int i = 0; i < 200; i++) {
            double from = (double)random_below(&seed, 100), length = (double)random_below(&seed, 5000) / 1000;
            WAIT(profile, 1 + (uint32_t)random_below(&seed, 6), i % 2 ? "a;b" : "", random_below(&seed, CAUSE_COUNT),
                 from, from + length, (uint32_t)random_below(&seed, 8), (uint32_t)random_below(&seed, 8),
                 (uint32_t)random_below(&seed, 128), story_mutex(profile, "", (uint32_t)random_below(&seed, 3)));
        }
        ANALYSE();
        double locked = 0, blocked = 0;
        VECTOR_EACH(lock, &analysis.locks.locks)
            locked += lock->total.weight;
        assert_ms(locked, analysis.timeline.waiting[CAUSE_LOCK] / 1e6);
        for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
            blocked += cause == CAUSE_CPU ? 0 : analysis.timeline.waiting[cause];
        double held_up = wait_group_list_weight(wait_groups_of(&analysis.chains.roots, 0), 0);
        assert_true(held_up > 0 && held_up <= blocked);
        VECTOR_EACH(root, &analysis.chains.roots.rows) {
            double victims = wait_group_list_weight(wait_groups_of(&analysis.chains.victims, root->id), 0);
            assert_ms(wait_group_list_weight(wait_groups_of(&analysis.chains.places, root->id), 0), victims / 1e6);
        }
    }
}

TEST(percentiles_of_wakeups_weigh_samples_and_leave_out_preemption)
{
    STORY;
    WAIT(profile, 1, "serve", CAUSE_CPU, 0, 0.01, .stands_for = 95);
    for (int i = 1; i <= 5; i++)
        WAIT(profile, 2, "serve", CAUSE_CPU, 10 * i, 11 * i);
    WAIT(profile, 2, "serve", CAUSE_CPU, 100, 200, .flags = WAIT_PREEMPTED);
    ANALYSE();
    CLEANUP(wakeup_table_deinit) struct wakeup_table table = {0};
    assert_ok(wakeup_table_init(&table, &analysis.timeline, true));
    assert_int_equal(table.rows.count, 1);
    const struct latencies *woken = &table.rows.items->woken;
    assert_float_equal(woken->count, 100, 0.01);
    assert_int_equal(woken->percentiles_ns[1], story_ns(0.01));
    assert_int_equal(woken->percentiles_ns[2], story_ns(4));
    assert_int_equal(table.worst.items[0]->selected_ns, story_ns(5));
    assert_int_equal(table.all.preempted.longest_ns, story_ns(100));
}

RUN_TESTS(cmocka_unit_test(the_end_of_a_chain_ranks_above_an_idle_pool_and_a_join),
          cmocka_unit_test(a_selection_chooses_the_victims_and_hides_no_root),
          cmocka_unit_test(an_idle_producer_holds_up_nobody), cmocka_unit_test(a_busy_producer_holds_up_its_pool_once),
          cmocka_unit_test(a_service_thread_that_is_seldom_called_is_not_held_up),
          cmocka_unit_test(timeouts_in_a_loop_are_one_wait),
          cmocka_unit_test(a_convoy_longer_than_any_chain_is_traced_to_each_holder),
          cmocka_unit_test(selecting_waiters_keeps_their_holders),
          cmocka_unit_test(many_alike_locks_are_one_row_and_sampled_waits_count_in_full),
          cmocka_unit_test(a_cycle_is_shown_whole_if_any_thread_behind_it_is_selected),
          cmocka_unit_test(near_misses_are_no_deadlocks),
          cmocka_unit_test(a_lock_held_for_a_moment_at_the_end_is_no_news),
          cmocka_unit_test(deadlocks_are_exactly_the_untimed_cycles),
          cmocka_unit_test(no_time_is_invented_whatever_the_waits),
          cmocka_unit_test(percentiles_of_wakeups_weigh_samples_and_leave_out_preemption))
