/* The options of `trace`, which are trace-cmd's where it has them. */
#pragma once

#include "cli/command.h"
#include "record/tracer.h"

struct trace_options {
    struct option_sequence events; /* -e, -f and -v */
    struct string_list presets, pids;
    const char *output, *buffer_size, *clock, *frequency;
    uint64_t duration_ns;
    bool ignores_missing, follows_command, everything, profiles, quiet, ignored_flag;
};

extern const struct option_group trace_option_groups[];

/* Fills in the settings, the zeroed `request` and the settings' target, which must be deinitialised even on failure. */
MUST_CHECK struct error *trace_options_apply(const struct trace_options *options, char **operands,
                                             struct trace_request *request, struct tracer_settings *settings);
