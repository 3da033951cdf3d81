#include "base/protobuf.h"

enum {
    MAX_VARINT_BYTES = 10
};

bool proto_peek(struct cursor *message, struct proto_field *field)
{
    if (!cursor_left(message))
        return false;
    proto_read_head(message, field);
    if (field->wire == WIRE_BYTES) {
        field->bytes = cursor_split(message, MIN(field->value, cursor_left(message)));
        field->value = 0;
    }
    return !message->failed;
}

bool proto_read_numbers(struct cursor message, uint64_t *values, size_t count)
{
    memset(values, 0, count * sizeof(*values));
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number < count)
            values[field.number] = field.value;
    }
    return !message.failed;
}

enum proto_result proto_add_numbers(struct proto_numbers *numbers, const struct proto_field *field, enum wire_type wire,
                                    size_t limit)
{
    if (field->wire != wire && field->wire != WIRE_BYTES)
        return PROTO_MALFORMED;
    struct cursor packed = field->bytes;
    size_t room = MIN(field->wire == wire ? 1 : cursor_left(&packed), limit - MIN(limit, numbers->values.count));
    if (!VECTOR_RESERVE(&numbers->values, room + 1))
        return PROTO_NO_MEMORY;

    uint64_t *next = numbers->values.items + numbers->values.count, *end = next + room;
    if (field->wire == wire)
        *next++ = field->value;
    while (next < end && cursor_left(&packed))
        *next++ = wire == WIRE_FIXED64 ? cursor_u64(&packed) : cursor_uleb(&packed);
    if (next > end || cursor_left(&packed))
        return PROTO_TOO_MANY;
    numbers->values.count = (size_t)(next - numbers->values.items);
    return packed.failed ? PROTO_MALFORMED : PROTO_OK;
}

static size_t encode_varint(uint64_t value, uint8_t bytes[static MAX_VARINT_BYTES])
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

void proto_put_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t bytes[MAX_VARINT_BYTES];
    buffer_append(buffer, bytes, encode_varint(value, bytes));
}

static void put_tag(struct buffer *buffer, uint32_t field, enum wire_type wire)
{
    proto_put_varint(buffer, (uint64_t)field << 3 | wire);
}

void proto_put_present(struct buffer *buffer, uint32_t field, uint64_t value)
{
    put_tag(buffer, field, WIRE_VARINT);
    proto_put_varint(buffer, value);
}

void proto_put_number(struct buffer *buffer, uint32_t field, uint64_t value)
{
    if (value)
        proto_put_present(buffer, field, value);
}

void proto_put_fixed64(struct buffer *buffer, uint32_t field, uint64_t value)
{
    if (!value)
        return;
    put_tag(buffer, field, WIRE_FIXED64);
    buffer_append(buffer, &value, sizeof(value));
}

void proto_put_text(struct buffer *buffer, uint32_t field, struct text text)
{
    put_tag(buffer, field, WIRE_BYTES);
    proto_put_varint(buffer, text.length);
    buffer_append(buffer, text.bytes, text.length);
}

/* Most messages are short, so one byte is left for the length, and the rest is moved if that proves too little. */
size_t proto_open(struct buffer *buffer, uint32_t field)
{
    put_tag(buffer, field, WIRE_BYTES);
    proto_put_varint(buffer, 0);
    return buffer->length;
}

void proto_close(struct buffer *buffer, size_t opened)
{
    uint8_t bytes[MAX_VARINT_BYTES];
    size_t length = buffer->length - opened, size = encode_varint(length, bytes);
    if (!buffer_extend(buffer, size - 1))
        return;
    if (size > 1)
        memmove(buffer->bytes + opened + size - 1, buffer->bytes + opened, length);
    memcpy(buffer->bytes + opened - 1, bytes, size);
}
