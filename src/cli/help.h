/* The help, on standard output. Each function returns an exit status. */
#pragma once

#include "cli/command.h"

/* `commands` ends in NULL. */
int help_print_overview(const struct command *const *commands);

int help_print_command(const struct command *command);
