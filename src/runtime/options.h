/* Options that a runtime needs for its code to be named, which dwell puts in the environment of a command it starts. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/warnings.h"

#define NODE_NAMING_OPTIONS "--perf-basic-prof --interpreted-frames-native-stack"

enum {
    RUNTIME_OPTIONS_NODE,
    RUNTIME_OPTIONS_JVM,
    RUNTIME_OPTIONS_COUNT
};

enum runtime_options_policy {
    RUNTIME_OPTIONS_AUTO, /* for a command that is seen to lead to the runtime */
    RUNTIME_OPTIONS_ALWAYS,
    RUNTIME_OPTIONS_NEVER,
};

/* Zeroed, it adds nothing. */
struct runtime_options {
    uint32_t added;                             /* a bit for each runtime whose files are then dwell's to remove */
    char *variables[RUNTIME_OPTIONS_COUNT + 1]; /* "NAME=VALUE", up to a NULL */
    struct warnings notes;                      /* of what was added, or why not */
};

MUST_CHECK struct error *runtime_options_choose(struct runtime_options *options, enum runtime_options_policy policy,
                                                char *const *command);
void runtime_options_deinit(struct runtime_options *options);

/* Whether some words have an option that makes V8 write a log or a map. */
bool runtime_options_node_logs(struct text words);
