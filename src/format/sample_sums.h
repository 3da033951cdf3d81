/*
 * For readers of files that list every sample. Samples are kept one by one, with their times, up to a limit. From then
 * on all those of one stack, thread and metric are a single row, so that memory follows the stacks and not the file.
 */
#pragma once

#include "profile/profile.h"

#define SAMPLE_SUMS_MAX_SINGLE 500000

/* Starts zeroed but for the profile, whose samples are all to be added here. */
struct sample_sums {
    struct profile *profile;
    bool summing; /* the rows have lost their times */
    struct index index;
};

void sample_sums_deinit(struct sample_sums *sums);

/* The sample has no row of the waits. */
MUST_CHECK struct error *sample_sums_add(struct sample_sums *sums, struct profile_sample sample);
