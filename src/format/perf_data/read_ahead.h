/* Finding records takes a third of the time, in page faults and decompression, so another thread does it meanwhile. */
#pragma once

#include "format/perf_data/records.h"

struct read_ahead;

/* `records` must be of a section, which cannot block. It is the thread's until its end is given, or this is destroyed.
 */
MUST_CHECK struct error *read_ahead_create(struct data_records *records, struct read_ahead **ret);
void read_ahead_destroy(struct read_ahead *ahead);
DEFINE_CLEANUP(struct read_ahead, read_ahead_destroy)

/* As data_records_next(). Not to be called after the end or an error. */
MUST_CHECK struct error *read_ahead_next(struct read_ahead *ahead, struct data_record *ret);
