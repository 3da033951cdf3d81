/* Which scheduler is in charge: the kernel's own, or one that sched_ext has loaded. */
#pragma once

#include "base/buffer.h"

#define SCHED_EXT_FOLDER "/sys/kernel/sched_ext"

struct scheduler_name {
    char text[160]; /* "default", or like "scx_lavd" */
};

struct scheduler_name scheduler_find(const char *sched_ext_folder);

/* Zeroed, it has been told of none. */
struct scheduler_history {
    struct scheduler_name last;
    unsigned changes;
    struct buffer words; /* the name; or like "default, then scx_lavd from 2.5 s" */
};

void scheduler_history_note(struct scheduler_history *history, struct scheduler_name name, uint64_t elapsed_ns);
