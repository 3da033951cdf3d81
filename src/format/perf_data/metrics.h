/* From perf's events to a profile's metrics. */
#pragma once

#include "format/perf_data/header.h"
#include "profile/profile.h"

/* Whether it counts nanoseconds on the CPU. */
bool data_event_is_clock(const struct data_event *event);

/*
 * The profile has no metrics yet, and each sample has the row of its event for one. Gives it a metric for each event,
 * in order but with those that have no samples last. One event on several kinds of core also gets one for their sum.
 */
MUST_CHECK struct error *data_metrics_assign(const struct data_header *header, struct profile *profile);
