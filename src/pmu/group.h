/* Makes the events between a pair of braces into groups that the kernel can schedule. */
#pragma once

#include "pmu/event.h"

/* Keeps to the PMUs that all the events share, and repeats software events beside each. Sets `is_partial`. */
MUST_CHECK struct error *group_align(const struct pmu_machine *machine, struct pmu_group *group);

void group_deinit(struct pmu_group *group);
