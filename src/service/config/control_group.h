/* What the text of /proc/PID/cgroup says about a process. Results point into it, and are empty for "none". */
#pragma once

#include "base/text.h"

/* The path in the unified hierarchy; where that is not in use, systemd's own. */
struct text control_group_path(struct text file);

/* The innermost service or scope on a path. */
struct text control_group_unit(struct text path);

/* 64 hexadecimal digits. */
struct text control_group_container(struct text file);

/* Takes what comes before the next `separator` off `*rest`. False once nothing is left. */
bool take_until(struct text *rest, char separator, struct text *ret);
