#include <math.h>

#include "analysis/distributions.h"
#include "unit.h"

#define assert_near(found, expected, tolerance) assert_true(fabs((found) / (expected)-1) < (tolerance))

TEST(the_normal_distribution_matches_its_tables)
{
    assert_near(normal_quantile(0.025), 1.959964, 1e-6);
    assert_near(normal_quantile(1e-9), 5.997807, 1e-6);
    assert_near(normal_tail(-1), 0.8413447, 1e-6);
}

TEST(student_matches_its_closed_forms_and_tables)
{
    for (int power = -6; power < 30; power++) {
        double t = exp2(power);
        assert_near(student_tail(t, 1), atan(1 / t) / M_PI, 1e-9);
        assert_near(student_tail(t, 2), 1 / (sqrt(t * t + 2) * (sqrt(t * t + 2) + t)), 1e-9);
    }
    assert_near(student_quantile(0.025, 4), 2.776445, 1e-6);
    assert_near(student_quantile(0.0005, 30), 3.645959, 1e-6);
    assert_true(student_tail(INFINITY, 3) == 0);
}

static double summed_binomial_tail(int hits, int trials, double chance)
{
    double sum = 0;
    for (int k = hits; k <= trials; k++)
        sum += exp(lgamma(trials + 1) - lgamma(k + 1) - lgamma(trials - k + 1) + k * log(chance) +
                   (trials - k) * log1p(-chance));
    return sum;
}

TEST(the_binomial_tail_is_the_sum_of_its_terms)
{
    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        int trials = 1 + (int)random_below(&seed, 120), hits = (int)random_below(&seed, (uint64_t)trials + 1);
        double chance = (double)(1 + random_below(&seed, 99)) / 100;
        assert_near(binomial_tail(hits, trials - hits, chance), summed_binomial_tail(hits, trials, chance), 1e-8);
    }
    /* On either side of where the normal distribution takes over. */
    assert_near(binomial_tail(191000, 189000, 0.5), summed_binomial_tail(191000, 380000, 0.5), 1e-6);
    assert_near(binomial_tail(211000, 209000, 0.5), summed_binomial_tail(211000, 420000, 0.5), 1e-3);
}

TEST(poisson_limits_are_close_to_the_exact_ones)
{
    assert_true(poisson_lower_limit(0, 1.96) == 0);
    assert_near(poisson_upper_limit(0, 1.96), 3.689, 0.01);
    assert_near(poisson_lower_limit(10, 1.96), 4.795, 0.01);
    assert_near(poisson_upper_limit(10, 1.96), 18.39, 0.01);
}

RUN_TESTS(cmocka_unit_test(the_normal_distribution_matches_its_tables),
          cmocka_unit_test(student_matches_its_closed_forms_and_tables),
          cmocka_unit_test(the_binomial_tail_is_the_sum_of_its_terms),
          cmocka_unit_test(poisson_limits_are_close_to_the_exact_ones))
