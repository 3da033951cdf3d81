/* Decoding the records that the events of "collect/perf_event.h" write. */
#pragma once

#include "base/cursor.h"
#include "collect/event.h"

uint64_t perf_record_time_ns(struct cursor record);

/* False for a record that is no event. A sample's frames and stack point into the record, which is 8-byte aligned. */
bool perf_record_decode(struct cursor record, struct event *ret);

/* How many records this one reports as lost: 0 unless it is PERF_RECORD_LOST. */
uint64_t perf_record_lost_count(struct cursor record);

bool perf_record_is_throttle(struct cursor record);
