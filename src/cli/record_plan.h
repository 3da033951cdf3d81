/* What `record` is to write and for how long, from its own options and from async-profiler's words. */
#pragma once

#include "cli/destination.h"
#include "cli/record_loop.h"
#include "cli/record_options.h"
#include "record/asprof.h"

/* A zeroed plan is empty. */
struct record_plan {
    struct asprof_command asprof;
    const char *output;
    bool is_pattern; /* see record/file_pattern.h */
    uint64_t keep;   /* 0 for all */
    struct export_request export;
};

/* Adds to the `settings` that the other options have given. Where both say something, the options count. */
MUST_CHECK struct error *record_plan_init(struct record_plan *plan, const struct record_options *options,
                                          struct recorder_settings *settings);
void record_plan_deinit(struct record_plan *plan);
