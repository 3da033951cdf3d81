/* The wire format of protocol buffers: read in place, without allocating, and written to a buffer. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2, /* a string, a message or packed numbers */
    WIRE_FIXED32 = 5,
};

struct proto_field {
    uint32_t number;
    enum wire_type wire;
    uint64_t value;      /* 0 for WIRE_BYTES */
    struct cursor bytes; /* empty for the others */
};

/* Reads a field as far as its value; for WIRE_BYTES that is its length. Groups, which are obsolete, fail the cursor. */
static inline void proto_read_head(struct cursor *message, struct proto_field *field)
{
    uint64_t tag = cursor_uleb(message);
    *field = (struct proto_field){.number = (uint32_t)(tag >> 3), .wire = tag & 7};
    if (field->wire == WIRE_VARINT || field->wire == WIRE_BYTES)
        field->value = cursor_uleb(message);
    else if (field->wire == WIRE_FIXED64)
        field->value = cursor_u64(message);
    else if (field->wire == WIRE_FIXED32)
        field->value = cursor_u32(message);
    else
        cursor_fail(message);
    if (!field->number || tag > UINT32_MAX)
        cursor_fail(message);
}

/* False at the end of the message, and at a field that is malformed or cut, which fails the cursor. */
static inline bool proto_next(struct cursor *message, struct proto_field *field)
{
    if (!cursor_left(message))
        return false;
    proto_read_head(message, field);
    if (field->wire == WIRE_BYTES) {
        /* Member by member: copying a cursor that was just made stalls on the store of its flag. */
        const uint8_t *start = message->at;
        cursor_bytes(message, field->value);
        field->bytes.at = message->failed ? NULL : start;
        field->bytes.end = message->failed ? NULL : message->at;
        field->bytes.failed = message->failed;
        field->value = 0;
    }
    return !message->failed;
}

/*
 * Passes quickly over the strings and messages that come next, while they are short and their numbers are below 16 and
 * not among the bits of `wanted`. It is for a loop that is after a few fields among thousands.
 */
static inline void proto_skip_others(struct cursor *message, uint32_t wanted)
{
    const uint8_t *at = message->at, *end = message->end;
    wanted |= 1; /* no field has the number 0 */
    while (at != end && end - at >= 2 && (at[0] & 0x87) == WIRE_BYTES && !(wanted >> (at[0] >> 3) & 1) &&
           at[1] < 0x80 && at[1] <= end - at - 2)
        at += 2 + at[1];
    message->at = at;
}

/* As proto_next(), but it may pass over fields that are not wanted. */
static inline bool proto_next_of(struct cursor *message, uint32_t wanted, struct proto_field *field)
{
    proto_skip_others(message, wanted);
    return proto_next(message, field);
}

/* For the first bytes of a file: likewise, but a field whose bytes are cut has those that are there. */
bool proto_peek(struct cursor *message, struct proto_field *field);

static inline struct text proto_text(const struct proto_field *field)
{
    return (struct text){field->bytes.at ? (const char *)field->bytes.at : "", cursor_left(&field->bytes)};
}

/* Sets `values[N]` to field N's number, or to 0, for each N below `count`. False if the message is malformed. */
bool proto_read_numbers(struct cursor message, uint64_t *values, size_t count);

/* The values of a repeated field. Release with vector_deinit(). */
struct proto_numbers {
    VECTOR(uint64_t) values;
};

enum proto_result {
    PROTO_OK,
    PROTO_MALFORMED,
    PROTO_TOO_MANY,
    PROTO_NO_MEMORY,
};

/* Adds one occurrence of a repeated field of type `wire`, packed or not, unless that makes more than `limit` values. */
enum proto_result proto_add_numbers(struct proto_numbers *numbers, const struct proto_field *field, enum wire_type wire,
                                    size_t limit);

/* A number without a tag: one of a packed field's, between proto_open() and proto_close(). */
void proto_put_varint(struct buffer *buffer, uint64_t value);

/* These two leave out a zero, which is what an absent field reads as. */
void proto_put_number(struct buffer *buffer, uint32_t field, uint64_t value);
void proto_put_fixed64(struct buffer *buffer, uint32_t field, uint64_t value);

/* For a member of a `oneof`, whose zero differs from its absence. */
void proto_put_present(struct buffer *buffer, uint32_t field, uint64_t value);

/* Even if it is empty. */
void proto_put_text(struct buffer *buffer, uint32_t field, struct text text);

/* Begins a message or a packed field. It ends when the result is given to proto_close(). */
size_t proto_open(struct buffer *buffer, uint32_t field);
void proto_close(struct buffer *buffer, size_t opened);
