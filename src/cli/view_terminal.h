/* `dwell view --tui`. */
#pragma once

#include "cli/code_options.h"

/* Loads the files, and shows them until the user quits. */
MUST_CHECK struct error *view_in_terminal(struct reading_settings *settings, const struct code_options *options,
                                          size_t path_count, const char *const *paths);
