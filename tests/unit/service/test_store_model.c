/* Random pushes, upkeep and restarts. Every answer must be that of a plain list of what was pushed. */
#include "store_fixture.h"

enum {
    SERVICES = 3,
    STACKS = 60,
    STACKS_PER_PUSH = 5,
    STEPS = 900,
};

struct pushed {
    unsigned service;
    uint64_t time_ns;
    struct {
        unsigned stack;
        uint64_t weight, samples;
    } stacks[STACKS_PER_PUSH];
};

struct model {
    struct fixture *fixture;
    uint64_t seed;
    struct pushed pushes[STEPS];
    size_t first, count;
};

static const char *const services[SERVICES] = {"a", "b", "c"};

static void send(struct model *model, size_t index, bool expect_repeat)
{
    const struct pushed *pushed = &model->pushes[index];
    CLEANUP(profile_destroy_pointer) struct profile *profile = new_profile();
    for (size_t i = 0; i < STACKS_PER_PUSH; i++) {
        char path[64];
        snprintf(path, sizeof(path), "main;%u;%u", pushed->stacks[i].stack % 7, pushed->stacks[i].stack);
        add_stack(profile, path, (double)pushed->stacks[i].weight, pushed->stacks[i].samples);
    }
    bool is_repeat;
    struct pushing how = {.service = services[pushed->service],
                          .time_ns = pushed->time_ns,
                          .identity = index + 1,
                          .is_repeat = &is_repeat};
    assert_ok(push_profile(model->fixture, profile, how));
    assert_int_equal(is_repeat, expect_repeat);
}

/* Often at the very edge of a bucket. */
static uint64_t random_time_before(struct model *model, uint64_t span_ns)
{
    static const uint64_t grains_ns[] = {1, 1, 15 * MINUTE_NS, 4 * HOUR_NS};
    uint64_t time_ns = model->fixture->wall_ns - random_below(&model->seed, span_ns);
    return time_ns - time_ns % grains_ns[random_below(&model->seed, ARRAY_SIZE(grains_ns))] -
           random_below(&model->seed, 2);
}

static void push_another(struct model *model)
{
    uint64_t *seed = &model->seed, period = random_below(seed, 4) ? 10 * MILLISECOND_NS : 0;
    struct pushed *pushed = &model->pushes[model->count];
    pushed->service = random_below(seed, 3) ? 0 : (unsigned)random_below(seed, SERVICES);
    pushed->time_ns = random_below(seed, 4) ? model->fixture->wall_ns : random_time_before(model, 30 * HOUR_NS);
    for (size_t i = 0; i < STACKS_PER_PUSH; i++) {
        pushed->stacks[i].stack = (unsigned)random_below(seed, STACKS);
        pushed->stacks[i].samples = 1 + random_below(seed, 9);
        pushed->stacks[i].weight = period ? pushed->stacks[i].samples * period : 1 + random_below(seed, 1 << 30);
    }
    send(model, model->count++, false);
}

static void pass_time(struct model *model)
{
    struct fixture *fixture = model->fixture;
    let_pass(fixture, random_below(&model->seed, random_below(&model->seed, 3) ? 10 * MINUTE_NS : 8 * HOUR_NS));
    uint64_t retention_ns = fixture->settings.retention_ns;
    while (retention_ns && model->first < model->count &&
           fixture->wall_ns - model->pushes[model->first].time_ns > retention_ns)
        model->first++;
}

static bool is_in(const struct pushed *pushed, struct time_range range)
{
    return pushed->time_ns >= range.from_ns && pushed->time_ns < range.until_ns;
}

static void check_merge(struct model *model, struct time_range range)
{
    uint64_t weights[SERVICES][STACKS] = {0}, samples[SERVICES][STACKS] = {0}, first_ns = UINT64_MAX, last_ns = 0;
    for (const struct pushed *pushed = model->pushes + model->first; pushed < model->pushes + model->count; pushed++) {
        for (size_t i = 0; i < STACKS_PER_PUSH && is_in(pushed, range); i++) {
            weights[pushed->service][pushed->stacks[i].stack] += pushed->stacks[i].weight;
            samples[pushed->service][pushed->stacks[i].stack] += pushed->stacks[i].samples;
            first_ns = MIN(first_ns, pushed->time_ns);
            last_ns = MAX(last_ns, pushed->time_ns + 15 * SECOND_NS);
        }
    }
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(merge_range(model->fixture, range, &profile));
    VECTOR_EACH(sample, &profile->samples) {
        int service = profile_string(profile, profile->threads.items[sample->thread].process_name)[0] - 'a';
        unsigned long stack = strtoul(leaf_name(profile, sample->stack), NULL, 10);
        assert_int_equal(strtoul(leaf_name(profile, profile->stacks.items[sample->stack].caller), NULL, 10), stack % 7);
        assert_int_equal((uint64_t)sample->weight, weights[service][stack]);
        assert_int_equal(profile_sample_count(sample), samples[service][stack]);
        weights[service][stack] = 0;
    }
    assert_memory_equal(weights, (uint64_t[SERVICES][STACKS]){0}, sizeof(weights));
    assert_int_equal(profile->info.start_unix_ns, last_ns ? first_ns : 0);
    assert_int_equal(profile->info.start_unix_ns + profile->info.duration_ns, last_ns);
}

static struct store_point expected_point(const struct model *model, unsigned service, struct time_range range)
{
    struct store_point point = {0};
    for (const struct pushed *pushed = model->pushes + model->first; pushed < model->pushes + model->count; pushed++) {
        if (pushed->service != service || !is_in(pushed, range))
            continue;
        point.entries++;
        for (size_t i = 0; i < STACKS_PER_PUSH; i++)
            point.total += (double)pushed->stacks[i].weight;
    }
    return point;
}

static void check_list(struct model *model, struct time_range range, uint64_t step_ns)
{
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    assert_ok(store_list(model->fixture->store, &(struct store_query){.unix_range = range}, step_ns, &list));
    size_t listed = 0;
    for (unsigned service = 0; service < SERVICES; service++) {
        uint64_t entries = expected_point(model, service, range).entries, last_end_ns = range.from_ns;
        if (!entries)
            continue;
        assert_true(listed < list.series.count);
        const struct store_series *series = &list.series.items[listed++];
        assert_string_equal(label_set_get(&series->labels, LABEL_SERVICE), services[service]);
        VECTOR_EACH(point, &series->points) {
            assert_true(point->end_unix_ns > last_end_ns && (point->end_unix_ns - range.from_ns) % step_ns == 0);
            last_end_ns = point->end_unix_ns;
            struct store_point expected = expected_point(
                model, service, (struct time_range){last_end_ns - step_ns, MIN(last_end_ns, range.until_ns)});
            assert_true(point->entries && point->entries == expected.entries && point->total == expected.total);
            assert_int_equal(point->duration_ns, point->entries * 15 * SECOND_NS);
            entries -= point->entries;
        }
        assert_int_equal(entries, 0);
    }
    assert_int_equal(listed, list.series.count);
}

static void check_queries(struct model *model)
{
    static const uint64_t steps_ns[] = {15 * SECOND_NS, 15 * MINUTE_NS, 37 * MINUTE_NS,
                                        4 * HOUR_NS,    DAY_NS,         5 * DAY_NS};
    uint64_t a = random_time_before(model, 10 * DAY_NS), b = random_time_before(model, 3 * DAY_NS);
    struct time_range range = {MIN(a, b), random_below(&model->seed, 3) ? MAX(a, b) : UINT64_MAX};
    check_merge(model, range);
    check_list(model, range, steps_ns[random_below(&model->seed, ARRAY_SIZE(steps_ns))]);
}

static void run(struct fixture *fixture, uint64_t seed)
{
    AUTO_FREE struct model *model = calloc(1, sizeof(*model));
    model->fixture = fixture;
    model->seed = seed;
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t choice = random_below(&model->seed, 100);
        if (choice < 62)
            push_another(model);
        else if (choice < 66 && model->first < model->count)
            send(model, model->first + random_below(&model->seed, model->count - model->first), true);
        else if (choice < 82)
            pass_time(model);
        else if (choice < 99)
            check_queries(model);
        else
            fixture_reopen(fixture);
    }
    check_merge(model, ALL_TIME);
    assert_in_range(select_number(fixture, "SELECT count(DISTINCT level) FROM rollups"), model->first ? 2 : 3, 3);
    assert_int_equal(select_number(fixture, "SELECT max(generation) > 1 FROM entries"),
                     fixture->settings.dictionary_bytes || model->first);
    assert_int_equal(model->first > 0, fixture->settings.retention_ns > 0);
    assert_int_equal(store_state(fixture->store).upkeep_failures, 0);
}

TEST(answers_are_exact)
{
    FIXTURE(fixture, 0);
    run(&fixture, 1);
}

TEST(also_across_many_generations_of_the_dictionary)
{
    FIXTURE(fixture, .dictionary_bytes = 8 * KIB);
    run(&fixture, 2);
}

TEST(and_while_data_expires)
{
    FIXTURE(fixture, .retention_ns = 3 * DAY_NS);
    run(&fixture, 3);
}

RUN_TESTS(cmocka_unit_test(answers_are_exact), cmocka_unit_test(also_across_many_generations_of_the_dictionary),
          cmocka_unit_test(and_while_data_expires))
