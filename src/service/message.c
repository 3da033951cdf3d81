#include "service/message.h"

#include <stdio.h>

#include "base/valid_text.h"
#include "service/refusal.h"

struct error *message_unsupported(struct text name)
{
    struct error *error = error_new("dwell cannot select by %.*s", (int)MIN(name.length, 80), name.bytes);
    error->code = error->code ?: REFUSAL_UNIMPLEMENTED;
    return error;
}

static enum wire_type wire_of(enum field_kind kind)
{
    if (kind == FIELD_INT64 || kind == FIELD_UINT64 || kind == FIELD_BOOL || kind == FIELD_ENUM)
        return WIRE_VARINT;
    return kind == FIELD_DOUBLE ? WIRE_FIXED64 : WIRE_BYTES;
}

static struct error *check_field(const struct message_type *type, const struct proto_field *field)
{
    const struct field_type *known = type->fields;
    while (known->number && known->number != field->number)
        known++;
    bool is_empty = !field->value && !cursor_left(&field->bytes);
    if (!known->number) {
        char name[32];
        snprintf(name, sizeof(name), "field %u of a filter", field->number);
        return type->is_closed && !is_empty ? message_unsupported(text_of(name)) : NULL;
    }
    if (field->wire != wire_of(known->kind) && !(known->repeated && field->wire == WIRE_BYTES))
        return REFUSE(REFUSAL_INVALID, "%s has the wrong wire type", known->name);
    if (known->kind == FIELD_UNSUPPORTED && !is_empty)
        return message_unsupported(text_of(known->name));
    return known->message ? error_wrap(message_check(known->message, field->bytes), "%s", known->name) : NULL;
}

struct error *message_check(const struct message_type *type, struct cursor message)
{
    for (struct proto_field field; proto_next(&message, &field);)
        TRY(check_field(type, &field));
    return message.failed ? REFUSE(REFUSAL_INVALID, "the protobuf message is malformed or cut short") : NULL;
}

bool message_next(struct cursor *message, uint32_t number, struct proto_field *field)
{
    while (proto_next(message, field)) {
        if (field->number == number)
            return true;
    }
    return false;
}

struct proto_field message_field(struct cursor message, uint32_t number)
{
    struct proto_field last = {0};
    for (struct proto_field field; message_next(&message, number, &field);)
        last = field;
    return last;
}

struct text message_text(struct cursor message, uint32_t number)
{
    struct proto_field field = message_field(message, number);
    return proto_text(&field);
}

int64_t message_integer(struct cursor message, uint32_t number)
{
    return (int64_t)message_field(message, number).value;
}

double message_double(struct cursor message, uint32_t number)
{
    uint64_t bits = message_field(message, number).value;
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

void message_put_double(struct buffer *message, uint32_t number, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    proto_put_fixed64(message, number, bits);
}

void message_put_string(struct buffer *message, uint32_t number, struct text text)
{
    size_t opened = proto_open(message, number);
    valid_text_append(message, text, SIZE_MAX);
    proto_close(message, opened);
}
