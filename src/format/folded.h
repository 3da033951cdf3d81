/* Folded stacks: a line for each stack, its frames from the root joined by ';', then a count (docs/formats.md). */
#pragma once

#include "format/format.h"

#define FOLDED_MAX_FRAMES 1000000

/* Folded text has no signature, so this is true of any text. Reading tells stacks from prose. */
bool folded_detect(struct text start);

MUST_CHECK struct error *folded_read(struct input *input, struct profile *profile);
MUST_CHECK struct error *folded_write(const struct view *view, const struct format_output *output);
