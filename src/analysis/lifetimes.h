/* Checks a wall-clock recording against itself: a thread's CPU time and waits should add up to its lifetime. */
#pragma once

#include "profile/profile.h"

/* In nanoseconds. */
struct lifetime {
    uint32_t thread; /* a row of the profile: the last of those with its ids */
    double lifetime, cpu, runnable, blocked;
    double variance; /* that sampling gives the sum of the last three, at most */
};

/* A zeroed table may be given to lifetime_table_deinit(). */
struct lifetime_table {
    VECTOR(struct lifetime) threads; /* those that have a TALLY_LIFETIME, the largest remainder first, of either sign */
    struct lifetime total;           /* of those */
};

MUST_CHECK struct error *lifetime_table_init(struct lifetime_table *table, const struct profile *profile);
void lifetime_table_deinit(struct lifetime_table *table);

/* The time that nothing accounts for. Below zero if samples overstate. */
static inline double lifetime_remainder(const struct lifetime *life)
{
    return life->lifetime - life->cpu - life->runnable - life->blocked;
}

/* How large a remainder sampling alone can leave: three standard deviations. */
double lifetime_noise(const struct lifetime *life);
