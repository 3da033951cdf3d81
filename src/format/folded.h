/* Folded stacks: a line for each stack, its frames from the root joined by ';', then a count. */
#pragma once

#include "format/format.h"

struct diff;

#define FOLDED_BASE_METRIC "base" /* the first count of a differential file */

extern const struct format folded_format;

MUST_CHECK struct error *folded_write(const struct view *view, const struct format_output *output);

/* With two counts on each line, the base's and the new, as flamegraph.pl takes them. */
MUST_CHECK struct error *folded_write_diff(const struct diff *diff, const struct format_output *output);
