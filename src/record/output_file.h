/* Where a recording goes. An existing file is left alone until the recording has begun, and then becomes FILE.old. */
#pragma once

#include "base/error.h"
#include "base/temporary_file.h"

struct output_file {
    const char *path;
    int fd;
    struct temporary_file temporary; /* none for a pipe or a device */
    bool replaces;                   /* set by the caller: an existing file is not kept */
};

/* A pipe, a device, or a name such as /dev/stdout for whatever a descriptor is open on: none of them may be renamed. */
bool output_file_is_stream(const char *path);

/* Creates a file that only its owner can read. "-" is standard output. On failure there is nothing to deinitialise. */
MUST_CHECK struct error *output_file_init(struct output_file *output, const char *path);

/* Removes the file if it was never put in place. */
void output_file_deinit(struct output_file *output);

MUST_CHECK struct error *output_file_put_in_place(struct output_file *output);

/* Renames `path` to PATH.old, if it is a regular file or a link to one. */
MUST_CHECK struct error *output_file_keep_old(const char *path);
