/* The files that are installed beside dwell to explain it. */
#pragma once

#include "cli/command.h"

/* Writes man1/, dwell.bash, _dwell and dwell.fish into a folder, which it makes if need be. */
MUST_CHECK struct error *manual_write(const char *folder, const struct command *const *commands);
