/* Intel's topdown-* events, which since Ice Lake are counted only in a group that `slots` leads. */
#pragma once

#include "pmu/event.h"

/*
 * Moves those that stand alone into one group at the end, behind `slots`, which is added if need be. The leader
 * decides the privilege levels of all, so one with other levels than the first is left alone.
 */
MUST_CHECK struct error *slots_gather(struct pmu_events *events, struct pmu_machine *machine);
