/* Where a recording ends up: in its own file, or in the format that the file's name or a request asks for. */
#pragma once

#include "cli/export.h"

#define DEFAULT_OUTPUT "profile.dwell"

/* Zeroed but for a file's descriptor of -1, there is none. */
struct destination {
    struct output_file file;
    const struct export_request *export; /* NULL unless another format is made, from a temporary file, at the end */
};

/* The arguments must outlive it. */
MUST_CHECK struct error *destination_open(struct destination *destination, const char *path,
                                          const struct export_request *export);

/* Once the recording has begun. */
MUST_CHECK struct error *destination_begin(struct destination *destination);

/* Whether writing to it can block for ever, as it does when a pipe's reader has stalled. */
bool destination_can_stall(const struct destination *destination);

/* Once the recording is whole. Prints any failure. */
bool destination_finish(struct destination *destination);
