/*
 * The hook's address space must not come out of what `ulimit -v` gives the program. So a limit that a hooked process
 * sets for itself is raised by that much, and reads back as it was set, also in the programs that inherit it.
 */
#pragma once

#include <stdbool.h>

/* False under a tight limit that came from elsewhere, and so has no allowance. The hook then stays out. */
bool limits_leave_room(void);
