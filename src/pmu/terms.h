/* What stands between the slashes of pmu/event=0x3c,cmask=2/, and the files of sysfs that give it a meaning. */
#pragma once

#include "pmu/event.h"

/* Finds the file in the PMU's folder "events", as the name is spelt or in lower case. */
bool terms_find_alias(const struct pmu_machine *machine, const struct pmu *pmu, struct text name,
                      struct pmu_file_name *ret);

/* Makes a counter of the PMU from the terms alone. The event gets an alias's unit and scale, and a name from name=. */
MUST_CHECK struct error *terms_add_counter(const struct pmu_machine *machine, const struct pmu *pmu, struct text terms,
                                           struct pmu_event *event);

/* Changes each counter that the event has by the terms, as in cycles/period=1000/. */
MUST_CHECK struct error *terms_amend(const struct pmu_machine *machine, struct text terms, struct pmu_event *event);
