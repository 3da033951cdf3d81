/* Batches of waits, through the builder. The lock is a priority-inheriting futex, which needs no stack to be known. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "../unit.h"
#include "record/builder.h"

enum {
    /* No real process has such ids. Within its namespace, each thread has its own less this. */
    BASE = 5000000,
    MAIN = BASE + 10,
    HOLDER = BASE + 11,
    WAITER = BASE + 12,
    LOCK = 0x7000,
};

static const struct wait_facts on_lock = {.syscall = SYS_futex, .arguments = {LOCK, FUTEX_LOCK_PI_PRIVATE}};
static const struct wait_facts on_shared_lock = {.syscall = SYS_futex, .arguments = {LOCK, FUTEX_LOCK_PI}};

struct scene {
    struct builder *builder;
    struct batch batch;
};

static void scene_deinit(struct scene *scene)
{
    builder_destroy(scene->builder);
    batch_deinit(&scene->batch);
}

static struct scene scene_of(void)
{
    struct scene scene = {0};
    assert_ok(
        builder_create(&(struct builder_settings){.start_ns = 100, .period_ns = 7, .waits = true}, &scene.builder));
    return scene;
}

static void add(struct scene *scene, enum sample_role role, uint32_t tid, uint64_t time_ns)
{
    struct batch_sample sample = {.time_ns = time_ns, .pid = MAIN, .tid = tid, .role = role};
    assert_true(VECTOR_PUSH(&scene->batch.samples, sample));
}

static void add_wait(struct scene *scene, uint32_t tid, struct batch_wait wait)
{
    add(scene, ROLE_WAIT, tid, 200);
    assert_true(VECTOR_PUSH(&scene->batch.waits, wait));
}

static void add_life(struct scene *scene, uint32_t tid, bool ended)
{
    add(scene, ROLE_LIFE, tid, 200);
    assert_true(VECTOR_PUSH(&scene->batch.lives, (struct batch_life){500, tid - BASE, ended}));
}

/* The profile, with the samples of what has been added since the last time. */
static const struct profile *build(struct scene *scene)
{
    profile_drop_samples(builder_profile(scene->builder));
    assert_ok(builder_add(scene->builder, &scene->batch));
    batch_clear(&scene->batch);
    return builder_profile(scene->builder);
}

static const char *metric_of(const struct profile *profile, size_t sample)
{
    return profile_string(profile, profile->metrics.items[profile->samples.items[sample].metric].name);
}

static struct profile_wait wait_of(const struct profile *profile, size_t sample)
{
    return profile->waits.items[profile->samples.items[sample].wait];
}

TEST(ticks_and_waits_make_up_wall_time_and_are_counted_apart)
{
    CLEANUP(scene_deinit) struct scene scene = scene_of();
    add(&scene, ROLE_TICK, MAIN, 150);
    add_wait(&scene, MAIN,
             (struct batch_wait){.facts = {FACT_PREEMPTED}, .length_ns = 3, .weight_ns = 7, .runnable = true});
    add_life(&scene, MAIN, false);
    add_life(&scene, MAIN, true);
    const struct profile *profile = build(&scene);
    assert_string_equal(profile_string(profile, profile->metrics.items[0].name), METRIC_WALL);
    assert_string_equal(metric_of(profile, 0), METRIC_CPU);
    assert_string_equal(metric_of(profile, 1), METRIC_WAIT);
    assert_true(profile->samples.items[0].flags & profile->samples.items[1].flags & SAMPLE_IN_WALL);
    assert_int_equal(wait_of(profile, 1).flags, WAIT_PREEMPTED);
    assert_int_equal(wait_of(profile, 1).length_ns, 3);
    assert_int_equal(profile->tallies.items[0].total, 1000);
    assert_int_equal(builder_counts(scene.builder).all, 1);
    assert_int_equal(builder_counts(scene.builder).waits, 1);
}

TEST(only_a_thread_that_releases_a_lock_is_blamed)
{
    CLEANUP(scene_deinit) struct scene scene = scene_of();
    struct batch_wait wait = {.facts = on_lock, .length_ns = 5, .weight_ns = 5, .blame_ns = 40};
    add_wait(&scene, WAITER, wait);
    wait.facts.flags = FACT_INTERRUPT_WOKE;
    add(&scene, ROLE_WAKER, HOLDER, 300);
    add_wait(&scene, WAITER, wait);
    wait.facts = (struct wait_facts){.syscall = SYS_futex, .arguments = {LOCK, FUTEX_WAIT_REQUEUE_PI}};
    add(&scene, ROLE_WAKER, HOLDER, 300);
    add_wait(&scene, WAITER, wait);
    const struct profile *profile = build(&scene);
    assert_int_equal(profile->samples.count, 3);
    assert_int_equal(wait_of(profile, 1).waker_thread, 0);
    assert_true(wait_of(profile, 1).flags & WAIT_INTERRUPT_WOKE);
    assert_int_equal(profile->threads.items[wait_of(profile, 2).waker_thread].tid, HOLDER);

    add(&scene, ROLE_WAKER, HOLDER, 300);
    add_wait(&scene, WAITER, (struct batch_wait){.facts = on_lock, .length_ns = 5, .blame_ns = 40});
    profile = build(&scene);
    assert_int_equal(profile->samples.count, 1);
    const struct profile_sample *blame = &profile->samples.items[0];
    assert_string_equal(metric_of(profile, 0), METRIC_BLAME);
    assert_true(blame->weight == 40 && blame->time_ns == 200 && !(blame->flags & SAMPLE_IN_WALL));
    assert_int_equal(profile->threads.items[blame->thread].tid, HOLDER);
}

TEST(a_long_wait_keeps_its_lock_when_the_tables_start_again)
{
    CLEANUP(scene_deinit) struct scene scene = scene_of();
    struct wait_facts facts = {.flags = FACT_MEMORY_MAP_LOCK, .kernel_lock = LOCK};
    add_wait(&scene, WAITER, (struct batch_wait){.facts = facts, .length_ns = 5, .weight_ns = 5, .unfinished = true});
    build(&scene);
    assert_ok(builder_restart(scene.builder));
    add(&scene, ROLE_WAKER, HOLDER, 300);
    add_wait(&scene, WAITER, (struct batch_wait){.extends = true, .blame_ns = 5});
    const struct profile *profile = build(&scene);
    assert_true(profile->samples.items[0].flags & SAMPLE_EXTENDS_WAIT);
    const struct profile_subject *lock = &profile->subjects.items[wait_of(profile, 1).subject];
    assert_true(lock->kind == SUBJECT_KERNEL_LOCK && lock->address == LOCK && lock->pid == 0);
    assert_string_equal(profile_string(profile, lock->name), "mmap_lock");
}

/* What a survey makes of a wait that began with `facts`, or of more of the last for NULL. */
static struct profile_wait survey(struct scene *scene, uint32_t tid, const struct wait_facts *facts, uint32_t owner)
{
    struct batch_wait wait = {.facts = facts ? *facts : (struct wait_facts){0}, .extends = !facts, .unfinished = true};
    wait.facts.flags |= FACT_FUTEX_WORDS;
    wait.facts.futex_words[0] = FUTEX_WAITERS | (owner - BASE);
    add_life(scene, MAIN, false);
    add_life(scene, WAITER, false);
    add_wait(scene, tid, wait);
    return wait_of(build(scene), 0);
}

TEST(an_owner_must_be_seen_twice_in_one_wait)
{
    CLEANUP(scene_deinit) struct scene scene = scene_of();
    add_life(&scene, HOLDER, false);
    assert_int_equal(survey(&scene, WAITER, &on_lock, MAIN).owner_tid, 0);
    assert_int_equal(survey(&scene, WAITER, NULL, HOLDER).owner_tid, 0);
    struct profile_wait wait = survey(&scene, WAITER, NULL, HOLDER);
    assert_int_equal(wait.owner_tid, HOLDER);
    assert_int_equal(wait.flags, WAIT_UNFINISHED | WAIT_UNTIMED);
    assert_int_equal(survey(&scene, WAITER, &on_lock, HOLDER).owner_tid, 0);
}

static bool is_found_dead(uint32_t tid, const struct wait_facts *facts, uint32_t owner)
{
    CLEANUP(scene_deinit) struct scene scene = scene_of();
    add_life(&scene, HOLDER, false);
    add_life(&scene, HOLDER, true);
    survey(&scene, tid, facts, owner);
    assert_int_equal(survey(&scene, tid, NULL, owner).owner_tid, 0);
    struct profile_wait wait = survey(&scene, tid, NULL, owner);
    bool dead = wait.flags & WAIT_OWNER_DEAD;
    assert_int_equal(wait.owner_tid, dead ? owner - BASE : 0);
    return dead;
}

TEST(an_owner_is_dead_only_if_it_cannot_be_elsewhere)
{
    assert_true(is_found_dead(WAITER, &on_lock, HOLDER));
    assert_false(is_found_dead(WAITER, &on_shared_lock, HOLDER));
    assert_true(is_found_dead(MAIN, &on_lock, MAIN - 1));
    assert_false(is_found_dead(WAITER, &on_lock, MAIN - 1));
}

RUN_TESTS(cmocka_unit_test(ticks_and_waits_make_up_wall_time_and_are_counted_apart),
          cmocka_unit_test(only_a_thread_that_releases_a_lock_is_blamed),
          cmocka_unit_test(a_long_wait_keeps_its_lock_when_the_tables_start_again),
          cmocka_unit_test(an_owner_must_be_seen_twice_in_one_wait),
          cmocka_unit_test(an_owner_is_dead_only_if_it_cannot_be_elsewhere))
