/* async-profiler's command string, as ASPROF_COMMAND and `record --asprof` take it. See docs/async-profiler.md. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"

/* A zeroed command is empty. Its strings point into `words`, or are constants. */
struct asprof_command {
    char *words;
    bool starts;
    bool cpu, wall, nativemem; /* the events that are named */
    bool has_nativemem_bytes;
    uint64_t nativemem_bytes;
    uint64_t interval_ns, timeout_ns; /* 0 if not given */
    uint64_t loop_ns, first_loop_ns;
    const char *file, *log; /* patterns, or NULL */
    const char *format;     /* dwell's name for the one that a word has chosen, or NULL */
    const char *title;
    bool threads, user, quiet;
};

/* `now_unix_ns` is for times of day. What is left out goes to `warnings`. Deinitialise it even on failure. */
MUST_CHECK struct error *asprof_parse(struct asprof_command *command, const char *string, uint64_t now_unix_ns,
                                      struct warnings *warnings);
void asprof_deinit(struct asprof_command *command);
