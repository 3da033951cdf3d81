/* The way of exact totals through a batch: in on the recorder's thread, and out on the journal's. */
#pragma once

#include "collect/event.h"
#include "process/process_table.h"
#include "record/batch.h"

/* Keeps an EVENT_TALLY, with the name of its thread. */
MUST_CHECK struct error *tallies_hold(struct batch *batch, struct process_table *processes, const struct event *event);

MUST_CHECK struct error *tallies_add(struct profile *profile, const struct batch *batch);
