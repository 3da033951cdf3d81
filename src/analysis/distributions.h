/* Tails and quantiles of the distributions that tests of significance need. */
#pragma once

/* The chance that a standard normal variable exceeds `z`. */
double normal_tail(double z);

/* The chance that Student's t exceeds `t`, which is not negative. */
double student_tail(double t, double degrees);

/* The chance of `hits` or more among `hits + misses` trials that each hit with `chance`. Neither need be whole. */
double binomial_tail(double hits, double misses, double chance);

/* The inverses of the first two, for a tail between 0 and a half. Each takes some dozens of their steps. */
double normal_quantile(double tail);
double student_quantile(double tail, double degrees);

/* Confidence limits for the mean behind a Poisson count, each with the tail of the normal quantile `z`. */
double poisson_lower_limit(double count, double z);
double poisson_upper_limit(double count, double z);
