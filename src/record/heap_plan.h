/* Choosing between the hook and uprobes for a target, and what the user should know before either starts. */
#pragma once

#include "base/warnings.h"
#include "record/heap_sight.h"
#include "record/recorder.h"

/* Zeroed at first. */
struct heap_plan {
    struct heap_sight command;
    struct warnings notes;
};

void heap_plan_deinit(struct heap_plan *plan);

/* Settles `heap` and `probed_program` in settings that ask for allocations. They then point into the plan. */
MUST_CHECK struct error *heap_plan_make(struct heap_plan *plan, struct recorder_settings *settings,
                                        char *const *command);
