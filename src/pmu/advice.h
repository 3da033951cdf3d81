/* What to tell someone whose event this machine lacks. */
#pragma once

#include "pmu/event.h"

/* For a name that nothing here knows. `terms` are those after it, if it has slashes and so may be meant for a PMU. */
NEW_ERROR struct error *advice_on_unknown(struct pmu_machine *machine, const char *name, const struct text *terms);

/* Why a machine whose sysfs shows no core's PMU has none. */
const char *advice_on_missing_counters(const struct pmu_machine *machine);

/* Appends "; the nearest that works is …", if a generic event that is akin to `name` can be opened. */
void advice_offer_nearest(const struct pmu_machine *machine, const char *name, bool samples, struct buffer *message);
