/* Where a command's result goes: standard output, or a file that is replaced only once the result is whole. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/temporary_file.h"

struct output {
    int fd;
    const char *name;  /* for messages */
    char *target_path; /* NULL unless a regular file is being replaced or made */
    struct temporary_file temporary;
    bool owns_fd;
};

/*
 * `path` is NULL or "-" for standard output, and must outlive the output. A file in dwell's own format (`native`) is
 * for its owner alone, and is the only kind that may replace another such file.
 */
MUST_CHECK struct error *output_open(struct output *output, const char *path, bool native);

/*
 * For a command that may well mean to replace a recording: renames one at `path` to PATH.old, and says so. It leaves
 * alone one whose name says what it is, since that is more likely to have been meant as the input.
 */
MUST_CHECK struct error *output_set_recording_aside(const char *path);

/* Removes what has not been committed. Accepts a zeroed output. */
void output_deinit(struct output *output);

MUST_CHECK struct error *output_commit(struct output *output);

/* Writes a part of the result. A buffer that has failed is an error. */
MUST_CHECK struct error *output_write(struct output *output, const struct buffer *part);

/* Writes the whole result, or the last part, and commits it. */
MUST_CHECK struct error *output_deliver(struct output *output, const struct buffer *result);

/* The exit status for a command that only writes a result. Prints and frees the error, but a closed pipe is none. */
int output_status(struct error *error);
