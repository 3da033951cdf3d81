/* What a launched command writes while dwell has the screen. It goes to a file in memory, so the command never waits.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct captured_output {
    int fd, null_fd; /* -1 if there is none */
    int streams[3];  /* for launch_prepare(): those of dwell's own that are no terminal stay the command's */
};

#define NO_CAPTURED_OUTPUT ((struct captured_output){-1, -1})

MUST_CHECK struct error *captured_output_init(struct captured_output *output);
void captured_output_deinit(struct captured_output *output);

/* Replaces `text` by the last lines, and frees the memory of what is too old to be kept. */
void captured_output_read(const struct captured_output *output, struct buffer *text);

/* Writes what has been kept to standard output, where it would have gone. */
void captured_output_replay(const struct captured_output *output);
