/* The kernel's tracepoints, as the event syntax looks them up. */
#pragma once

#include "pmu/machine.h"

/* For `find_tracepoints` of struct pmu_machine. */
MUST_CHECK struct error *tracepoints_find(const char *pattern, struct pmu_tracepoints *found);
