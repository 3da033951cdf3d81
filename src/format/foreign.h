/* Files that people will hand to a profiler, and that dwell does not read: better named than mistaken for stacks. */
#pragma once

#include "base/text.h"

/* What a file that begins with `start` is, such as "a perf.data file", or NULL. */
const char *foreign_describe(struct text start);
