/* Trying a list's events before anything is launched, to learn what the kernel grants. */
#pragma once

#include "collect/event_list.h"

/*
 * Lowers each event's attributes to what opens, and parts the weak groups that do not. The list's notes say what
 * was given up. Tracepoints are not tried, since closing one is slow.
 */
MUST_CHECK struct error *event_list_try(struct event_list *list, struct pmu_machine *machine);
