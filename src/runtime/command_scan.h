/* What the words of a command, and of the shell scripts that it names, show of it. This is a guess: nothing is run. */
#pragma once

#include "process/program.h"
#include "runtime/runtime.h"

struct command_scan {
    const char *const *programs;     /* that are the runtime, or are known to start it; up to a NULL */
    const struct runtime_kind *kind; /* to know it by under any other name */

    /* May be NULL. Is shown every word, with the one before it or "". */
    void (*visit)(void *context, const char *previous, const char *word);
    void *context;

    /* The rest begins zeroed. */
    bool leads_to_runtime;
    char binary[PATH_MAX]; /* that the first word to do so would run; empty if that was not found */
    size_t lookup_count;
};

void command_scan_run(struct command_scan *scan, char *const *command);

/* `list` ends with NULL. */
bool word_is_among(const char *word, const char *const *list);
