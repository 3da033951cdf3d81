/* The options of `stat`. */
#pragma once

#include "analysis/count_plan.h"
#include "cli/record_options.h"

struct stat_options {
    struct record_options shared; /* the target, the events, the times and the output */
    const char *repeat, *interval;
    bool json, topdown, no_topdown;
};

extern const struct option_group stat_option_groups[];

struct stat_settings {
    uint64_t runs;
    uint64_t interval_ns; /* or 0 */
    struct count_request request;
};

/* Checks the options, and finds the target, which must be deinitialised even on failure. */
MUST_CHECK struct error *stat_options_apply(struct stat_options *options, char **operands, struct target *target,
                                            struct stat_settings *settings);
