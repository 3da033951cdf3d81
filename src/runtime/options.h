/* Options that a runtime needs for its code to be named, which dwell puts in the environment of a command it starts. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/warnings.h"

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

enum runtime_options_verdict {
    RUNTIME_OPTIONS_WITHHOLD,
    RUNTIME_OPTIONS_ADD,
    RUNTIME_OPTIONS_ADD_AND_TIDY, /* nothing else has asked for the files that they cause */
};

/* Decides for one runtime. If the command needs the options but is not to have them, a note says why. */
typedef enum runtime_options_verdict runtime_options_judge(char *const *command, bool is_forced,
                                                           struct warnings *notes);
