/* Decoding the records that the events of "collect/perf_event.h" write. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "collect/event.h"

static inline struct perf_event_header perf_record_header(struct cursor *record)
{
    struct perf_event_header header;
    cursor_copy(record, &header, sizeof(header));
    return header;
}

uint64_t perf_record_time_ns(struct cursor record);

/* False for a record that is no event. A sample's frames and stack point into the record, which is 8-byte aligned. */
bool perf_record_decode(struct cursor record, struct event *ret);

/* How many records this one reports as lost: 0 unless it is PERF_RECORD_LOST. */
uint64_t perf_record_lost_count(struct cursor record);

bool perf_record_is_throttle(struct cursor record);

/* These two serve records of any events. */

/* A mapping, a name, a fork or an exit, without its time. False for any other record, and for a damaged one. */
bool perf_record_decode_change(struct cursor record, struct event *ret);

/* Sets a sample's outcome, registers and copy from PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER. */
void perf_record_decode_user_stack(struct cursor *record, uint64_t register_mask, struct raw_sample *sample);
