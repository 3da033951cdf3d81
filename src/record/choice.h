/* Choosing a collector: BPF wherever it works, and otherwise perf events with whatever the privileges allow. */
#pragma once

#include "collect/collector.h"

struct collector_choice {
    struct collector_settings settings; /* `kind` may be COLLECTOR_IMPORT on the way in, to leave it open */
    bool is_command;                    /* the target is dwell's own child */
    char advice[320];                   /* one line on what is missing and why, or empty */
};

/* Fills in the settings' `kind` and `user_only`, and clears `waits` if only CPU time can be had. */
MUST_CHECK struct error *choose_collector(struct collector_choice *choice, struct collector **ret);
