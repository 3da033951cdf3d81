/* False alarms, power and coverage, measured on simulated programs whose true costs are known. */
#include <math.h>
#include <stdio.h>

#include "analysis/diff.h"
#include "wait_story.h"

enum {
    TRIALS = 400,
    MAX_RUNS = 10,
    FUNCTIONS = 30,
    SUSPECT = 2, /* the function that may change; it has 8% of the cost */
};

enum recording {
    COUNTS,   /* a folded file */
    WEIGHTED, /* single samples whose weights differ a hundredfold */
    WAITS,    /* measured waits of exponential length; the short ones are sampled */
};

struct scenario {
    const char *name;
    double samples; /* in a run of the base */
    size_t runs[SIDE_COUNT];
    enum recording recording;
    bool normalize;
    double new_rate;       /* of sampling, over the base's */
    double machine_noise;  /* the standard deviation of the logarithm of a run's speed, */
    double function_noise; /* of each function's, */
    double suspect_noise;  /* and of the suspect's alone */
    double growth;         /* of the suspect's cost */
};

static double random_unit(uint64_t *seed)
{
    return ((double)(random_next(seed) >> 11) + 0.5) / 0x1p53;
}

static double random_normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(random_unit(seed)));
    return radius * cos(2 * M_PI * random_unit(seed));
}

static double random_poisson(uint64_t *seed, double mean)
{
    if (mean > 300)
        return round(mean + sqrt(mean) * random_normal(seed));
    int count = 0;
    double time = -log(random_unit(seed));
    for (; time < mean; count++)
        time -= log(random_unit(seed));
    return count;
}

/* By Zipf's law. */
static double share_of(int function)
{
    return 1 / (3.995 * (function + 1));
}

static void add_waits(struct profile *profile, const char *stack, double count, uint64_t *seed)
{
    for (int i = 0; i < (int)count; i++) {
        double ms = -4 * log(random_unit(seed));
        if (random_unit(seed) < ms)
            WAIT(profile, 1, stack, CAUSE_DISK, 0, ms, .stands_for = 1 / ms);
    }
}

static void add_function(struct profile *profile, const struct scenario *scenario, int function, double mean,
                         double rate, uint64_t *seed)
{
    char stack[32];
    snprintf(stack, sizeof(stack), "main;group%d;f%d", function % 5, function);
    struct profile_sample sample = {.stack = story_stack(profile, stack)};
    double count = scenario->recording == WAITS ? mean : random_poisson(seed, mean * rate);
    if (scenario->recording == WAITS)
        add_waits(profile, stack, count, seed);
    for (int i = 0; scenario->recording == WEIGHTED && i < (int)count; i++) {
        sample.weight = round(1000 * pow(100, random_unit(seed)));
        assert_ok(profile_add_sample(profile, sample));
    }
    sample.weight = count * round(scenario->new_rate ? 1e6 / rate : 1);
    if (scenario->recording == COUNTS && count)
        assert_ok(profile_add_sample(profile, sample));
}

static struct profile *simulate_run(const struct scenario *scenario, enum side side, uint64_t *seed)
{
    struct profile *profile = story_begin();
    if (scenario->recording == COUNTS)
        profile->info = (struct profile_info){.complete = true};
    double speed = exp(scenario->machine_noise * random_normal(seed));
    for (int function = 0; function < FUNCTIONS; function++) {
        double noise = scenario->function_noise + (function == SUSPECT ? scenario->suspect_noise : 0);
        double mean = scenario->samples * share_of(function) * speed * exp(noise * random_normal(seed));
        mean *= side == SIDE_NEW && function == SUSPECT ? 1 + scenario->growth : 1;
        add_function(profile, scenario, function, mean, side == SIDE_NEW && scenario->new_rate ? scenario->new_rate : 1,
                     seed);
    }
    return profile;
}

/* How many trials had each. */
struct outcomes {
    int any_row, any_call, gate, suspect, covered;
};

static void count_outcomes(struct outcomes *outcomes, const struct scenario *scenario, const struct diff *diff)
{
    bool any_row = diff->whole.significant, any_call = false, covered = true;
    VECTOR_EACH(function, &diff->functions) {
        bool is_suspect = text_equal(function->frame->name, text_of("f2"));
        double truth = is_suspect ? scenario->samples * share_of(SUSPECT) * scenario->growth : 0;
        any_row |= function->self.significant || function->total.significant;
        outcomes->suspect += is_suspect && function->total.significant;
        covered &= function->self.low <= truth && truth <= function->self.high;
    }
    AUTO_FREE struct change *calls = NULL;
    assert_ok(diff_judge_calls(diff, &calls));
    for (size_t node = 0; node < diff->tree.nodes.count; node++)
        any_call |= calls[node].significant;
    outcomes->any_row += any_row;
    outcomes->any_call += any_call;
    outcomes->covered += covered;
    outcomes->gate += diff_verdict(diff) == VERDICT_FAILED;
}

static struct outcomes simulate(const struct scenario *scenario, int trials)
{
    struct outcomes outcomes = {0};
    struct diff_options options = {DIFF_DEFAULT_ALPHA, scenario->normalize, .has_limit = true};
    size_t base_runs = MAX(scenario->runs[SIDE_BASE], 1), count = base_runs + MAX(scenario->runs[SIDE_NEW], 1);
    uint64_t seed = 5;
    for (int trial = 0; trial < trials; trial++) {
        struct profile *profiles[MAX_RUNS];
        struct view *views[MAX_RUNS];
        struct diff_input inputs[MAX_RUNS];
        for (size_t run = 0; run < count; run++) {
            enum side side = run < base_runs ? SIDE_BASE : SIDE_NEW;
            profiles[run] = simulate_run(scenario, side, &seed);
            assert_ok(view_create(profiles[run], &(struct selection){0}, &views[run]));
            inputs[run] = (struct diff_input){views[run], "run", side};
        }
        struct diff diff;
        assert_ok(diff_init(&diff, inputs, count, &options));
        assert_true(judge_knows_sampling(&diff.judge));
        count_outcomes(&outcomes, scenario, &diff);
        diff_deinit(&diff);
        for (size_t run = 0; run < count; run++) {
            view_destroy(views[run]);
            profile_destroy(profiles[run]);
        }
    }
    print_message("%-44s of %d: any row %d, any call %d, gate %d, suspect %d\n", scenario->name, trials,
                  outcomes.any_row, outcomes.any_call, outcomes.gate, outcomes.suspect);
    return outcomes;
}

TEST(the_same_program_twice_raises_no_more_alarms_than_alpha)
{
    static const struct scenario scenarios[] = {
        {"40 samples", 40},
        {"5,000 samples", 5000},
        {"a million samples", 1e6},
        {"a tenth of the rate", 2000, .new_rate = 0.1},
        {"unequal weights", 300, .recording = WEIGHTED},
        {"waits", 200, .recording = WAITS},
        {"shares, on a machine whose speed varies", 2000, .machine_noise = 0.5, .normalize = true},
        {"2 runs a side", 5000, {2, 2}},
        {"2 runs a side, speed varies by 5%", 5000, {2, 2}, .machine_noise = 0.05},
        {"2 runs a side, one function varies", 5000, {2, 2}, .suspect_noise = 0.25},
        {"1 run and 3, speed varies by 15%", 5000, {1, 3}, .machine_noise = 0.15},
        {"3 runs a side, each function varies", 50000, {3, 3}, .function_noise = 0.1},
        {"5 runs a side, speed and each function vary", 50000, {5, 5}, .machine_noise = 0.1, .function_noise = 0.1},
    };
    /* Alpha, and two standard deviations of the simulation. */
    const int allowed = (int)(TRIALS * DIFF_DEFAULT_ALPHA + 2 * sqrt(TRIALS * DIFF_DEFAULT_ALPHA));
    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
        struct outcomes outcomes = simulate(&scenarios[i], TRIALS);
        assert_in_range(outcomes.any_row, 0, allowed);
        assert_in_range(outcomes.any_call, 0, allowed);
        assert_in_range(outcomes.gate, 0, (int)(TRIALS * DIFF_DEFAULT_ALPHA));
    }
}

TEST(one_pair_of_runs_cannot_see_a_noisy_machine)
{
    assert_in_range(simulate(&(struct scenario){"speed varies by 15%", 5000, .machine_noise = 0.15}, 100).any_row, 50,
                    100);
}

TEST(growth_is_found_once_the_samples_can_show_it)
{
    static const struct scenario scenarios[] = {
        {"+35% in 5,000 samples", 5000, .growth = 0.35},
        {"+3% in 500,000 samples", 5e5, .growth = 0.03},
        {"gone, in 250 samples", 250, .growth = -1},
        {"+100% at a tenth of the rate", 5000, .new_rate = 0.1, .growth = 1},
        {"+150% in 600 waits", 600, .recording = WAITS, .growth = 1.5},
        {"+40% as a share, speed varies by 15%", 5000, .machine_noise = 0.15, .normalize = true, .growth = 0.4},
        {"+50%, 2 runs a side", 5000, {2, 2}, .growth = 0.5},
        {"+50%, 5 runs a side, speed varies by 10%", 5000, {5, 5}, .machine_noise = 0.1, .growth = 0.5},
    };
    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
        assert_in_range(simulate(&scenarios[i], 100).suspect, 80, 100);
}

TEST(all_intervals_hold_the_truth_at_once)
{
    static const struct scenario scenarios[] = {
        {"+300% in 100 samples", 100, .growth = 3},
        {"-50% in 50,000 samples", 50000, .growth = -0.5},
        {"+100%, 4 runs a side, speed varies by 5%", 5000, {4, 4}, .machine_noise = 0.05, .growth = 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
        assert_in_range(simulate(&scenarios[i], TRIALS).covered, TRIALS * 95 / 100, TRIALS);
}

RUN_TESTS(cmocka_unit_test(the_same_program_twice_raises_no_more_alarms_than_alpha),
          cmocka_unit_test(one_pair_of_runs_cannot_see_a_noisy_machine),
          cmocka_unit_test(growth_is_found_once_the_samples_can_show_it),
          cmocka_unit_test(all_intervals_hold_the_truth_at_once))
