/*
 * Puts records in order of time. perf empties each CPU's buffer in turn, and marks the end of each such round. What is
 * no later than the newest record of the round before can no longer be overtaken.
 */
#pragma once

#include "base/vector.h"
#include "format/perf_data/records.h"

typedef struct error *data_record_handler(void *context, const struct data_record *record);

/* Zeroed but for the first two. */
struct data_queue {
    data_record_handler *handle;
    void *context;
    VECTOR(struct queued_record) records;
    size_t copied_bytes;
    uint64_t newest_ns, round_ns; /* of all so far, and when the last round ended */
    uint64_t forced_ns;           /* the newest that was passed on early, for lack of room */
    uint64_t late_count;          /* of the records that have come since and are older than that */
};

void data_queue_deinit(struct data_queue *queue);

MUST_CHECK struct error *data_queue_add(struct data_queue *queue, const struct data_record *record, uint64_t time_ns);
MUST_CHECK struct error *data_queue_end_round(struct data_queue *queue);
MUST_CHECK struct error *data_queue_drain(struct data_queue *queue);
