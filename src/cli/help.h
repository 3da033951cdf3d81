/* The help, on standard output. Each function returns an exit status. */
#pragma once

#include "cli/command.h"

#define HELP_SUMMARY "A profiler for Linux programs as they ship: optimised, without frame pointers"
#define HELP_EXAMPLES                                                         \
    "dwell record -- ./program      run a program, and write profile.dwell\n" \
    "dwell record -p 1234 -d 10s    ten seconds of a running process\n"       \
    "dwell report                   where the time went\n"                    \
    "dwell export -o flame.svg      the same as a flame graph\n"

/* `commands` ends in NULL. */
int help_print_overview(const struct command *const *commands);

int help_print_command(const struct command *command);
