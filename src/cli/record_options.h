/* The options of `record`. */
#pragma once

#include "cli/command.h"
#include "cli/downloads.h"
#include "cli/export.h"
#include "record/recorder.h"
#include "runtime/options.h"

#define MAX_ALLOC_INTERVAL_BYTES (1024 * MIB)

struct record_options {
    const char *output, *frequency, *hit_period, *collector, *alloc_interval;
    const char *keep, *asprof, *beside, *runtime_options, *branch_filter;
    uint64_t duration_ns, delay_ns, loop_ns;
    struct string_list events, pids, debug_directories;
    struct target_request target;
    const char *sysroot;
    struct download_settings downloads;
    struct omissions omit;
    bool check_walks, data, any_branch;
    bool ignored_flag;
    const char *ignored_text;
};

#define TARGETS_TITLE "Targets (with one of these, COMMAND only sets how long to record)"

extern const struct command_option target_options[];
extern const struct option_group record_option_groups[];

/* Checks the options that say how to sample, and puts them in `settings`, whose `hits` the caller deinitialises. */
MUST_CHECK struct error *record_options_apply(const struct record_options *options, struct recorder_settings *settings);

/* In Hz, as this kernel allows. */
uint32_t record_options_highest_frequency(void);

/* Finds what the options and the operands name. The target must be deinitialised even on failure. */
MUST_CHECK struct error *record_options_target(struct record_options *options, char **operands, struct target *target);

/* Chooses what to add to the command's environment for its runtime, and says so. The caller deinitialises `added`. */
MUST_CHECK struct error *record_options_add_for_runtimes(const struct record_options *options,
                                                         struct runtime_options *added,
                                                         struct recorder_settings *settings);

struct debug_search record_options_search(const struct record_options *options);
