/* A stream that gives a text a few bytes at a time, so that a reader meets every token split somewhere. */
#pragma once

#include "base/stream.h"

struct trickle {
    struct stream stream;
    struct text rest;
};

/* All but the last MiB comes quickly. */
static inline struct error *trickle_produce(struct stream *stream, char *room, size_t room_bytes, size_t *produced_ret)
{
    struct text *rest = &((struct trickle *)stream)->rest;
    size_t wanted = rest->length > MIB ? room_bytes : 1 + stream->produced_bytes * 7 / 3 % 9;
    *produced_ret = MIN(rest->length, wanted);
    if (*produced_ret)
        memcpy(room, rest->bytes, *produced_ret);
    *rest = text_after(*rest, *produced_ret);
    return NULL;
}

static inline struct stream *trickle_of(struct text text)
{
    static const struct stream_type type = {sizeof(struct trickle), trickle_produce};
    struct stream *stream = NULL;
    if (!stream_push(&stream, &type))
        abort();
    ((struct trickle *)stream)->rest = text;
    return stream;
}
