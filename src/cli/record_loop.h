/* The files of `record --loop`: their names, their export on a thread of its own, and how many are kept. */
#pragma once

#include "cli/export.h"
#include "record/loop.h"

struct loop_output;

struct loop_output_settings {
    const char *pattern;
    uint64_t period_ns;
    uint64_t keep; /* 0 for all */
    struct export_request export;
};

/* Fails at once if such files cannot be written. The strings must outlive it. */
MUST_CHECK struct error *loop_output_create(const struct loop_output_settings *settings, uint32_t pid,
                                            struct loop_output **ret);
void loop_output_destroy(struct loop_output *output);
DEFINE_CLEANUP(struct loop_output, loop_output_destroy)

struct period_files loop_output_files(struct loop_output *output);

/* Once the recorder has gone: waits for the exports. False if any has failed, which has then been printed. */
bool loop_output_finish(struct loop_output *output);

/* After that: how many files there are, and the last one's name. */
void loop_output_print(const struct loop_output *output);
