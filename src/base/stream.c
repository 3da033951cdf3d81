#include "base/stream.h"

#include "base/vector.h"

struct stream *stream_push(struct stream **top, const struct stream_type *type)
{
    struct stream *stream = calloc(1, type->size_bytes);
    if (!stream)
        return NULL;
    stream->type = type;
    stream->upstream = *top;
    *top = stream;
    return stream;
}

void stream_destroy(struct stream *stream)
{
    while (stream) {
        struct stream *upstream = stream->upstream;
        if (stream->type->deinit)
            stream->type->deinit(stream);
        error_free(stream->damage);
        free(stream->window);
        free(stream);
        stream = upstream;
    }
}

static bool make_room(struct stream *stream)
{
    if (stream->start) {
        memmove(stream->window, stream->window + stream->start, stream->end - stream->start);
        stream->end -= stream->start;
        stream->start = 0;
    }
    return stream->capacity - stream->end >= STREAM_MIN_ROOM_BYTES ||
           vector_grow(&stream->window, &stream->capacity, stream->end, 2 * STREAM_MIN_ROOM_BYTES, 1);
}

struct error *stream_fill(struct stream *stream, size_t wanted_bytes)
{
    while (stream->end - stream->start < wanted_bytes && !stream->ended) {
        TRY_ALLOC(make_room(stream));
        size_t size = 0;
        TRY(stream->type->produce(stream, stream->window + stream->end, stream->capacity - stream->end, &size));
        stream->end += size;
        stream->produced_bytes += size;
        stream->ended = size == 0 || stream->damage;
    }
    return NULL;
}
