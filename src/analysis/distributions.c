#include "analysis/distributions.h"

#include <math.h>

#include "base/compiler.h"

#define PRECISION 1e-12
#define NORMAL_FROM_VARIANCE 1e5 /* a binomial this wide is as good as normal, and its continued fraction is long */

enum {
    MAX_TERMS = 10000,
    BISECTIONS = 50,
};

double normal_tail(double z)
{
    return erfc(z / M_SQRT2) / 2;
}

static double away_from_zero(double value)
{
    return fabs(value) < 1e-300 ? 1e-300 : value;
}

/* 1 + d1 / (1 + d2 / ...) with the terms of DLMF 8.17.23, by Lentz's method. It converges fast left of the mean. */
static double beta_fraction(double x, double a, double b)
{
    double value = 1, numerator = 1, denominator = 0;
    for (int index = 1; index < MAX_TERMS; index++) {
        double m = floor(index / 2.0);
        double term = x * (index % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + index - 1) * (a + index));
        numerator = away_from_zero(1 + term / numerator);
        denominator = 1 / away_from_zero(1 + term * denominator);
        value *= numerator * denominator;
        if (fabs(numerator * denominator - 1) < PRECISION)
            break;
    }
    return value;
}

/* The regularised incomplete beta function. */
static double beta_integral(double x, double a, double b)
{
    if (x <= 0 || x >= 1)
        return x >= 1;
    int sign;
    double log_beta = lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
    double front = exp(a * log(x) + b * log1p(-x) - log_beta);
    if (x < (a + 1) / (a + b + 2))
        return front / (a * beta_fraction(x, a, b));
    return 1 - front / (b * beta_fraction(1 - x, b, a));
}

double student_tail(double t, double degrees)
{
    return beta_integral(degrees / (degrees + t * t), degrees / 2, 0.5) / 2;
}

double binomial_tail(double hits, double misses, double chance)
{
    double trials = hits + misses, variance = trials * chance * (1 - chance);
    if (variance > NORMAL_FROM_VARIANCE)
        return normal_tail((hits - 0.5 - trials * chance) / sqrt(variance));
    return hits > 0 ? beta_integral(chance, hits, misses + 1) : 1;
}

double student_quantile(double tail, double degrees)
{
    /* Bisects the logarithm, since with one degree of freedom the quantile is about 1 / tail. */
    double low = -20, high = 100;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        double found = isinf(degrees) ? normal_tail(exp(middle)) : student_tail(exp(middle), degrees);
        *(found > tail ? &low : &high) = middle;
    }
    return exp(high);
}

double normal_quantile(double tail)
{
    return student_quantile(tail, INFINITY);
}

/* The exact limits are quantiles of the gamma distribution, whose cube root is nearly normal (Wilson and Hilferty). */
static double gamma_quantile(double shape, double z)
{
    double root = MAX(0, 1 - 1 / (9 * shape) + z / (3 * sqrt(shape)));
    return shape * root * root * root;
}

double poisson_lower_limit(double count, double z)
{
    return count > 0 ? gamma_quantile(count, -z) : 0;
}

double poisson_upper_limit(double count, double z)
{
    return gamma_quantile(count + 1, z);
}
