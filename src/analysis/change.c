#include "analysis/change.h"

#include <math.h>

#include "analysis/distributions.h"

#define ROUNDING_ERROR 1e-10 /* relative */
#define LEVEL_STEPS_PER_HALVING 8
#define BORROWED_DEGREES 4

static double mean_of(const struct judge *judge, const struct evidence *evidence, enum side side)
{
    return evidence->sides[side].sum / (double)judge->runs[side];
}

static double pooled_share(const struct judge *judge, const struct evidence *evidence)
{
    return judge_size(judge, evidence) / judge_size(judge, &judge->whole);
}

/* Of one run, on average. A share varies less than a cost, since the total by which it is divided varies with it. */
static double sampling_variance(const struct judge *judge, const struct evidence *evidence, enum side side)
{
    double variance = evidence->sides[side].variance;
    if (judge->compares_shares) {
        double share = pooled_share(judge, evidence), rest = MAX(0, judge->whole.sides[side].variance - variance);
        variance = (1 - share) * (1 - share) * variance + share * share * rest;
    }
    return variance / (double)judge->runs[side];
}

double judge_size(const struct judge *judge, const struct evidence *evidence)
{
    double size = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        size += judge_knows_sampling(judge) ? mean_of(judge, evidence, side) / judge->quanta[side]
                                            : fabs(evidence->sides[side].sum);
    return size;
}

static double repeats_of(const struct judge *judge)
{
    return (double)(judge->runs[SIDE_BASE] + judge->runs[SIDE_NEW] - SIDE_COUNT);
}

/* The variance of a run about its side's mean: as it is found, and as sampling alone would make it. */
static void pool_variances(const struct judge *judge, const struct evidence *evidence, double *found_ret,
                           double *expected_ret)
{
    *found_ret = *expected_ret = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double squares = evidence->sides[side].squares - evidence->sides[side].sum * mean_of(judge, evidence, side);
        *found_ret += MAX(0, squares) / repeats_of(judge);
        *expected_ret += sampling_variance(judge, evidence, side) * (double)(judge->runs[side] - 1) / repeats_of(judge);
    }
}

double judge_scatter(const struct judge *judge, const struct evidence *evidence)
{
    double found, expected;
    pool_variances(judge, evidence, &found, &expected);
    return expected > 0 ? found / expected : 1;
}

/* When no function varies by more than sampling, the variance is not a guess from two or three runs alone. */
static double degrees_of_freedom(const struct judge *judge)
{
    double repeats = repeats_of(judge);
    return repeats + (!judge->steady ? 0 : repeats > 1 ? BORROWED_DEGREES : 1);
}

/* For the level rounded down to one of a few, since a quantile takes far longer than a test. */
static struct critical_values find_critical_values(struct judge *judge, double level)
{
    double step = MIN(ceil(-log2(level) * LEVEL_STEPS_PER_HALVING), LEVEL_STEPS - 1);
    struct critical_values *values = &judge->critical[(size_t)step];
    if (values->normal == 0) {
        double tail = exp2(-step / LEVEL_STEPS_PER_HALVING) / 2;
        values->normal = normal_quantile(tail);
        values->student = judge_has_repeats(judge) ? student_quantile(tail, degrees_of_freedom(judge)) : 0;
    }
    return *values;
}

/* What one of the two tests finds: a p-value, and how far the interval reaches on each side of the growth. */
struct finding {
    double p_value, below, above;
};

/*
 * If nothing changed, each sample of a cost fell on one side or the other by a chance that the sampling rates fix, so
 * their split is binomial. Samples of unequal weight count as fewer equal ones with the same sum and variance.
 */
static struct finding test_samples(const struct judge *judge, const struct evidence *evidence, double z)
{
    /* A share near the whole is as skewed as one near nothing, and it is the rest that is then a small count. */
    bool of_rest = judge->compares_shares && pooled_share(judge, evidence) > 0.5;
    double costs[SIDE_COUNT], dispersion = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double cost = mean_of(judge, evidence, side);
        costs[side] = of_rest ? MAX(0, mean_of(judge, &judge->whole, side) - cost) : cost;
        dispersion += sampling_variance(judge, evidence, side) / (double)judge->runs[side] / judge->quanta[side];
    }
    dispersion /= costs[SIDE_BASE] + costs[SIDE_NEW];
    if (!(dispersion > ROUNDING_ERROR) || isinf(dispersion))
        dispersion = 1;

    double counts[SIDE_COUNT], below[SIDE_COUNT], above[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double quantum = dispersion * judge->quanta[side];
        counts[side] = costs[side] / quantum;
        below[side] = quantum * (counts[side] - poisson_lower_limit(counts[side], z));
        above[side] = quantum * (poisson_upper_limit(counts[side], z) - counts[side]);
    }
    enum side more = costs[SIDE_NEW] > costs[SIDE_BASE] ? SIDE_NEW : SIDE_BASE, less = SIDE_NEW - more;
    double chance = judge->quanta[less] / (judge->quanta[more] + judge->quanta[less]);
    enum side plus = of_rest ? SIDE_BASE : SIDE_NEW, minus = SIDE_NEW - plus;
    return (struct finding){MIN(1, 2 * binomial_tail(counts[more], counts[less], chance)),
                            hypot(below[plus], above[minus]), hypot(above[plus], below[minus])};
}

/* Student's test, in which a run varies by its own side's sampling, and by an excess that the sides have in common. */
static struct finding test_runs(const struct judge *judge, const struct evidence *evidence, double growth, double t)
{
    double found, expected, variance = 0;
    pool_variances(judge, evidence, &found, &expected);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        variance += (sampling_variance(judge, evidence, side) + MAX(0, found - expected)) / (double)judge->runs[side];
    double error = sqrt(variance);
    double p_value = growth == 0 ? 1 : 2 * student_tail(fabs(growth) / error, degrees_of_freedom(judge));
    return (struct finding){p_value, t * error, t * error};
}

struct change judge_change(struct judge *judge, const struct evidence *evidence, double level)
{
    struct change change = {
        {mean_of(judge, evidence, SIDE_BASE), mean_of(judge, evidence, SIDE_NEW)}, NAN, NAN, NAN, false};
    if (fabs(change_growth(&change)) <= ROUNDING_ERROR * fabs(change.costs[SIDE_BASE]))
        change.costs[SIDE_NEW] = change.costs[SIDE_BASE];
    if (!judge_can_tell(judge))
        return change;

    double growth = change_growth(&change);
    struct critical_values critical = find_critical_values(judge, level);
    struct finding samples = {0}, runs = {0};
    if (judge_knows_sampling(judge))
        samples = test_samples(judge, evidence, critical.normal);
    if (judge_has_repeats(judge))
        runs = test_runs(judge, evidence, growth, critical.student);
    change.p_value = MAX(samples.p_value, runs.p_value);
    change.significant = change.p_value <= level;
    change.low = growth - MAX(samples.below, runs.below);
    change.high = growth + MAX(samples.above, runs.above);

    /* The interval is approximate, so where it would just contradict the test, it ends at zero. */
    if (growth > 0)
        change.low = change.significant ? MAX(change.low, 0) : MIN(change.low, 0);
    else
        change.high = change.significant ? MIN(change.high, 0) : MAX(change.high, 0);
    return change;
}
