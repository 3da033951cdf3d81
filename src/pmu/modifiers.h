/* The letters after an event or a group, as in cycles:up. */
#pragma once

#include "pmu/event.h"

bool modifiers_are_letters(struct text letters);

/* Gives each of the event's counters the event's own letters, which may be none. */
MUST_CHECK struct error *modifiers_apply(struct pmu_group *group, struct pmu_event *event, struct text letters);

/* Adds the letters after the braces to those of each event. */
MUST_CHECK struct error *modifiers_apply_to_group(struct pmu_group *group, struct text letters);
