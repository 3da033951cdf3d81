/* The records of a perf.data file in the order in which they were written, with their compression taken off. */
#pragma once

#include <zstd.h>

#include "base/cursor.h"
#include "base/stream.h"

struct data_record {
    uint32_t type;
    uint16_t misc;
    bool lasts;            /* its bytes stay where they are; otherwise they go with the next record */
    uint64_t offset;       /* in the file; of the compressed record, if it came in one */
    struct cursor bytes;   /* from its header on */
    struct cursor payload; /* the tracing data that follows a DATA_TRACING_DATA record */
};

/* Zeroed but for `stream`, or for `section` and `offset`. */
struct data_records {
    struct stream *stream;
    struct cursor section;
    uint64_t offset;

    const char *damage; /* why they have ended early, at `offset`; or NULL */
    size_t used_bytes;  /* by the last record, and not consumed yet */

    /* All the compressed records are one zstd stream, in which a record may begin in one and end in the next. */
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer compressed;
    bool may_have_output;
    uint8_t *window;
    struct cursor expanded;
    uint64_t compressed_bytes, expanded_bytes;
};

void data_records_deinit(struct data_records *records);

/* At the end, `ret->bytes` is empty. */
MUST_CHECK struct error *data_records_next(struct data_records *records, struct data_record *ret);

/* What follows the header. */
static inline struct cursor data_record_body(const struct data_record *record)
{
    struct cursor body = record->bytes;
    cursor_u64(&body);
    return body;
}
