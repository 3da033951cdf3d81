/* What a launched command writes while dwell has the screen. A thread takes it in, so that the command never waits. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct captured_output;

MUST_CHECK struct error *captured_output_create(struct captured_output **ret);
void captured_output_destroy(struct captured_output *output);
DEFINE_CLEANUP(struct captured_output, captured_output_destroy)

/* For launch_prepare(). Those of dwell's own streams that are no terminal stay the command's. */
const int *captured_output_streams(const struct captured_output *output);

/* Once the command has been forked. */
MUST_CHECK struct error *captured_output_start(struct captured_output *output);

/* Replaces `text` by the last lines. */
void captured_output_read(struct captured_output *output, struct buffer *text);

/* Stops taking it in, and writes what has been kept to standard output, where it would have gone. */
void captured_output_replay(struct captured_output *output);
