/* The names that CPU makers give their events, from libpfm4. It is loaded by the first call that needs it. */
#pragma once

#include "pmu/event.h"

/* Accepts NULL. */
void vendor_names_destroy(struct vendor_names *names);

/* Why there are no such names, or NULL. */
const char *vendor_obstacle(struct pmu_machine *machine);

/* Appends a counter for each PMU here that has the event. None is no error, unless the event is known and misused. */
MUST_CHECK struct error *vendor_add_counters(struct pmu_machine *machine, struct text name, struct pmu_event *event);

/* The name of a processor that has the event and is not this one, or NULL. */
const char *vendor_find_elsewhere(struct pmu_machine *machine, struct text name);

typedef struct error *vendor_visitor(void *context, const char *name, const char *description);

/* Visits the events of this processor as perf spells them: event.mask, in lower case. A name may come twice. */
MUST_CHECK struct error *vendor_visit(struct pmu_machine *machine, vendor_visitor *visit, void *context);
