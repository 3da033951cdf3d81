/* The members of a cgroup of version 2. */
#pragma once

#include "process/proc.h"

/* Lists the threads of the cgroup whose folder is open as `fd`, and of those below it, in ascending order. */
MUST_CHECK struct error *cgroup_list_threads(int fd, struct id_list *list);
