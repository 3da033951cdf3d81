/* The values of a record's fields. A record can be shorter than its description says, and point anywhere. */
#include <inttypes.h>

#include "base/decimal.h"
#include "profile/trace.h"

#define LEAST_KERNEL_ADDRESS UINT64_C(0xff00000000000000)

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

uint64_t trace_field_number(const struct trace_field *field, struct text record)
{
    if (!trace_field_is_inside(field, record) || field->kind > TRACE_FIELD_POINTER)
        return 0;
    return load(record.bytes + field->offset, field->size, field->is_signed && field->kind == TRACE_FIELD_NUMBER);
}

bool trace_field_is_address(const struct trace_field *field, struct text record)
{
    return field->kind == TRACE_FIELD_POINTER ||
           (!field->is_signed && !field->constants.count && trace_field_number(field, record) >= LEAST_KERNEL_ADDRESS);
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

bool trace_field_element(const struct trace_field *field, struct text record, size_t index, uint64_t *ret)
{
    struct text bytes = field_bytes(field, record);
    if (index >= bytes.length / field->element_size)
        return false;
    *ret = load(bytes.bytes + index * field->element_size, field->element_size, field->is_signed);
    return true;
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
    if (field->flag_mask && value) {
        describe_flags(buffer, field, value & mask);
        return;
    }
    VECTOR_EACH(constant, &field->constants) {
        if ((constant->value & mask) == (value & mask) && !field->flag_mask) {
            buffer_append(buffer, constant->name.bytes, constant->name.length);
            return;
        }
    }
    describe_integer(buffer, value, field->is_signed);
}

static void describe_array(struct buffer *buffer, const struct trace_field *field, struct text record)
{
    buffer_append(buffer, "[", 1);
    uint64_t value;
    for (size_t i = 0; trace_field_element(field, record, i, &value); i++) {
        buffer_append(buffer, ",", i > 0);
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
    if (field && field->kind == TRACE_FIELD_STRING) {
        struct text text = trace_field_text(field, record);
        buffer_append(buffer, text.bytes, text.length - text_ends_with(text, "\n"));
    } else if (field && field->kind == TRACE_FIELD_ARRAY) {
        describe_array(buffer, field, record);
    } else if (!trace_field_is_inside(field, record)) {
        buffer_append(buffer, "?", 1);
    } else if (field->kind == TRACE_FIELD_POINTER) {
        buffer_printf(buffer, "0x%" PRIx64, trace_field_number(field, record));
    } else if (field->flag_mask && !(trace_field_number(field, record) & field->flag_mask) &&
               strcmp(type->name, "sched_switch") == 0) {
        /* Its table lacks the state of a runnable thread, and the bit beyond it says that it was preempted. */
        buffer_append(buffer, "R+", trace_field_number(field, record) ? 2 : 1);
    } else {
        describe_number(buffer, field, trace_field_number(field, record));
    }
}

void trace_describe_value(struct buffer *buffer, const struct profile *profile, const struct trace_event *event,
                          const struct trace_field *field)
{
    struct text record = trace_record(profile->trace, event);
    uint64_t value = trace_field_number(field, record);
    const struct trace_type *type = &profile->trace->types.items[event->type];
    bool is_address = trace_field_is_address(field, record);
    /* For another type, the nearest symbol that was kept could be that of some other function. */
    const char *name = is_address && type->points_to_code ? trace_symbol_name(profile, value) : "";
    if (*name)
        buffer_append(buffer, name, strlen(name));
    else if (is_address && value)
        buffer_printf(buffer, "0x%" PRIx64, value);
    else
        trace_field_describe(buffer, type, field, record);
}
