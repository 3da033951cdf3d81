/* From the text of one event to its counters. */
#pragma once

#include "pmu/event.h"

/* Appends the event to the group, or several for a glob of tracepoints. After an error the group is only to be freed.
 */
MUST_CHECK struct error *resolve_event(struct pmu_machine *machine, struct text text, struct pmu_group *group);
