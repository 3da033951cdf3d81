/* The values of a record's fields. A record can be shorter than its description says, and point anywhere. */
#include <inttypes.h>

#include "base/decimal.h"
#include "profile/trace_type.h"

static uint64_t load(const char *bytes, size_t size, bool is_signed)
{
    uint64_t value = 0;
    /* With a constant size, a copy is one instruction. */
    if (size == 4)
        memcpy(&value, bytes, 4);
    else if (size == 8)
        memcpy(&value, bytes, 8);
    else
        memcpy(&value, bytes, size);
    uint64_t sign = is_signed ? (uint64_t)1 << (8 * size - 1) : 0;
    return (value ^ sign) - sign;
}

static bool is_inside(const struct trace_field *field, struct text record)
{
    return field && (size_t)field->offset + field->size <= record.length;
}

uint64_t trace_field_number(const struct trace_field *field, struct text record)
{
    if (!is_inside(field, record) || field->kind > TRACE_FIELD_POINTER)
        return 0;
    return load(record.bytes + field->offset, field->size, field->is_signed && field->kind == TRACE_FIELD_NUMBER);
}

static struct text field_bytes(const struct trace_field *field, struct text record)
{
    if (!field || field->offset >= record.length)
        return text_of("");
    struct text rest = text_after(record, field->offset);
    if (field->place == TRACE_FIELD_INLINE)
        return (struct text){rest.bytes, field->size ? MIN(field->size, rest.length) : rest.length};
    if (rest.length < sizeof(uint32_t))
        return text_of("");
    uint64_t place = load(rest.bytes, sizeof(uint32_t), false);
    size_t offset = place & UINT16_MAX, size = place >> 16;
    if (field->place == TRACE_FIELD_REL_LOC)
        offset += field->offset + sizeof(uint32_t);
    return offset + size <= record.length ? (struct text){record.bytes + offset, size} : text_of("");
}

struct text trace_field_text(const struct trace_field *field, struct text record)
{
    struct text text = field_bytes(field, record);
    if (field && field->kind == TRACE_FIELD_STRING)
        text.length = strnlen(text.bytes, text.length);
    return text;
}

static void describe_integer(struct buffer *buffer, uint64_t value, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    if (is_negative)
        buffer_append(buffer, "-", 1);
    decimal_append_integer(buffer, is_negative ? -value : value);
}

static void describe_flags(struct buffer *buffer, const struct trace_field *field, uint64_t bits)
{
    size_t start = buffer->length;
    VECTOR_EACH(flag, &field->constants) {
        if (flag->value && (bits & flag->value) == flag->value) {
            buffer_append(buffer, "|", buffer->length > start);
            buffer_append(buffer, flag->name.bytes, flag->name.length);
            bits &= ~flag->value;
        }
    }
    if (bits)
        buffer_printf(buffer, "%s0x%" PRIx64, buffer->length > start ? "|" : "", bits);
}

static void describe_number(struct buffer *buffer, const struct trace_field *field, uint64_t value)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * field->size);
    if (field->has_flags && value) {
        describe_flags(buffer, field, value & mask);
        return;
    }
    VECTOR_EACH(constant, &field->constants) {
        if ((constant->value & mask) == (value & mask) && !field->has_flags) {
            buffer_append(buffer, constant->name.bytes, constant->name.length);
            return;
        }
    }
    describe_integer(buffer, value, field->is_signed);
}

static void describe_array(struct buffer *buffer, const struct trace_field *field, struct text bytes)
{
    buffer_append(buffer, "[", 1);
    for (size_t at = 0; at + field->element_size <= bytes.length; at += field->element_size) {
        buffer_append(buffer, ",", at > 0);
        uint64_t value = load(bytes.bytes + at, field->element_size, field->is_signed);
        if (field->element_size == sizeof(uint64_t) && !field->is_signed)
            buffer_printf(buffer, "0x%" PRIx64, value);
        else
            describe_integer(buffer, value, field->is_signed);
    }
    buffer_append(buffer, "]", 1);
}

void trace_field_describe(struct buffer *buffer, const struct trace_type *type, const struct trace_field *field,
                          struct text record)
{
    (void)type;
    if (field && field->kind == TRACE_FIELD_STRING) {
        struct text text = trace_field_text(field, record);
        buffer_append(buffer, text.bytes, text.length - text_ends_with(text, "\n"));
    } else if (field && field->kind == TRACE_FIELD_ARRAY) {
        describe_array(buffer, field, field_bytes(field, record));
    } else if (!is_inside(field, record)) {
        buffer_append(buffer, "?", 1);
    } else if (field->kind == TRACE_FIELD_POINTER) {
        buffer_printf(buffer, "0x%" PRIx64, trace_field_number(field, record));
    } else {
        describe_number(buffer, field, trace_field_number(field, record));
    }
}
