/* Bytes that arrive a piece at a time, behind a window that can look ahead. Streams stack: file, gzip, UTF-16. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A stream always has room to produce this much. */
#define STREAM_MIN_ROOM_BYTES (64 * KIB)

struct stream;

struct stream_type {
    size_t size_bytes; /* of a struct that begins with `struct stream` */

    /* Writes up to `room_bytes` to `room`. Nothing is produced only at the end; setting `damage` also ends it. */
    struct error *(*produce)(struct stream *stream, char *room, size_t room_bytes, size_t *produced_ret);

    void (*deinit)(struct stream *stream); /* may be NULL */
};

struct stream {
    const struct stream_type *type;
    struct stream *upstream; /* owned; NULL for a file */
    char *window;
    size_t start, end, capacity; /* what lies between `start` and `end` has not been consumed */
    uint64_t produced_bytes;
    bool ended;
    struct error *damage; /* owned: why it ends before its data should, or NULL. What came before can be read. */
};

/* Makes a zeroed stream of `type` the new `*top`, which reads the former one, if any. NULL when memory runs out. */
MUST_CHECK struct stream *stream_push(struct stream **top, const struct stream_type *type);

/* Destroys the streams under it too. */
void stream_destroy(struct stream *stream);
DEFINE_CLEANUP(struct stream, stream_destroy)

/* Reads until `wanted_bytes` are pending, or to the end. This moves the pending bytes. */
MUST_CHECK struct error *stream_fill(struct stream *stream, size_t wanted_bytes);

static inline struct text stream_pending(const struct stream *stream)
{
    return (struct text){stream->window ? stream->window + stream->start : "", stream->end - stream->start};
}

/* How many bytes have been consumed. */
static inline uint64_t stream_offset(const struct stream *stream)
{
    return stream->produced_bytes - (stream->end - stream->start);
}

static inline void stream_consume(struct stream *stream, size_t size)
{
    stream->start += size;
}
