/* Protobuf's JSON mapping, in both directions. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/json_reader.h"
#include "base/json_token.h"
#include "render/json.h"
#include "service/message.h"
#include "service/refusal.h"

enum {
    NAME_BYTES = 64,
    NUMBER_BYTES = 24,
};

static const char *camel_case(const char *name, char camel[static NAME_BYTES])
{
    size_t length = 0;
    for (; *name && length < NAME_BYTES - 1; name++)
        camel[length++] = (char)(*name == '_' ? *++name - 'a' + 'A' : *name);
    camel[length] = '\0';
    return camel;
}

static const struct field_type *find_field(const struct message_type *type, struct text key)
{
    char camel[NAME_BYTES];
    for (const struct field_type *field = type->fields; field->number; field++) {
        if (json_key_is(key, field->name) || json_key_is(key, camel_case(field->name, camel)))
            return field;
    }
    return NULL;
}

static double read_double(struct json_reader *json)
{
    if (json_peek(json) != JSON_STRING)
        return json_read_number(json);
    struct text text = json_read_string(json);
    double value = NAN;
    if (text.length && json_token_number(text, &value) == text.length && isfinite(value))
        return value;
    json_fail(json, "expected a number");
    return 0;
}

/* Past 2^53 it is rounded, which no time or limit minds. */
static uint64_t read_integer(struct json_reader *json)
{
    double value = read_double(json);
    if (value == floor(value) && fabs(value) <= 0x1p63)
        return value == 0x1p63 ? INT64_MAX : (uint64_t)(int64_t)value;
    json_fail(json, "expected an integer of 64 bits");
    return 0;
}

/* A name from a later version becomes the first unknown number, for the method to refuse. */
static uint64_t read_enum(struct json_reader *json, const char *const *values)
{
    if (json_peek(json) != JSON_STRING)
        return read_integer(json);
    struct text name = json_read_string(json);
    size_t value = 0;
    while (values[value] && !json_key_is(name, values[value]))
        value++;
    return value;
}

/* Skips a value. Says whether it holds more than empty strings, lists and objects. */
static bool skip_finding_contents(struct json_reader *json, unsigned levels)
{
    bool found = false;
    enum json_kind kind = levels ? json_peek(json) : JSON_NONE;
    if (kind == JSON_STRING)
        return json_read_string(json).length;
    if (kind == JSON_ARRAY) {
        for (json_enter_array(json); json_next_element(json);)
            found |= skip_finding_contents(json, levels - 1);
        return found;
    }
    if (kind != JSON_OBJECT) {
        json_skip(json);
        return true;
    }
    json_enter_object(json);
    for (struct text key; json_next_field(json, &key);)
        found |= skip_finding_contents(json, levels - 1);
    return found;
}

static struct error *read_unsupported(struct json_reader *json, struct text key)
{
    CLEANUP(error_free_pointer) struct error *error = message_unsupported(key);
    return skip_finding_contents(json, 4) ? TAKE(error) : NULL;
}

static struct error *read_message(struct json_reader *json, const struct message_type *type, struct buffer *message);

static struct error *read_value(struct json_reader *json, const struct field_type *field, struct buffer *message)
{
    if (field->kind == FIELD_MESSAGE) {
        size_t opened = proto_open(message, field->number);
        TRY(read_message(json, field->message, message));
        proto_close(message, opened);
    } else if (field->kind == FIELD_STRING) {
        proto_put_text(message, field->number, json_read_string(json));
    } else if (field->kind == FIELD_DOUBLE) {
        message_put_double(message, field->number, read_double(json));
    } else if (field->kind == FIELD_ENUM) {
        proto_put_present(message, field->number, read_enum(json, field->values));
    } else if (field->kind == FIELD_BOOL) {
        proto_put_present(message, field->number, json_read_boolean(json));
    } else if (field->kind == FIELD_BYTES) {
        json_fail(json, "%s belongs in a reply", field->name);
    } else {
        proto_put_present(message, field->number, read_integer(json));
    }
    return NULL;
}

static struct error *read_message(struct json_reader *json, const struct message_type *type, struct buffer *message)
{
    json_enter_object(json);
    for (struct text key; json_next_field(json, &key);) {
        const struct field_type *field = find_field(type, key);
        if (field ? field->kind == FIELD_UNSUPPORTED : type->is_closed) {
            TRY(read_unsupported(json, key));
        } else if (!field) {
            json_skip(json);
        } else if (!field->repeated) {
            TRY(read_value(json, field, message));
        } else {
            for (json_enter_array(json); json_next_element(json);)
                TRY(read_value(json, field, message));
        }
    }
    return NULL;
}

struct error *message_from_json(const struct message_type *type, struct text json, struct buffer *message)
{
    CLEANUP(json_reader_deinit) struct json_reader reader = json_reader_of_text(json);
    CLEANUP(error_free_pointer) struct error *unsupported = read_message(&reader, type, message);
    if (unsupported && !reader.error)
        return TAKE(unsupported);
    TRY(refusal_from(REFUSAL_INVALID, error_wrap(json_finish(&reader), "the request's JSON")));
    TRY_ALLOC(!message->failed);
    return NULL;
}

static void write_base64(struct json *json, const char *key, struct text bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t at = 0; at < bytes.length; at += 3) {
        size_t count = MIN(bytes.length - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)(uint8_t)bytes.bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_append(&text, i <= count ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
    json->buffer->failed |= text.failed;
    json_text(json, key, buffer_text(&text));
}

static void write_number(struct json *json, const char *key, enum field_kind kind, uint64_t bits)
{
    if (kind == FIELD_DOUBLE) {
        double value;
        memcpy(&value, &bits, sizeof(value));
        json_number(json, key, value);
    } else if (kind == FIELD_BOOL) {
        json_boolean(json, key, bits);
    } else if (kind == FIELD_ENUM) {
        json_number(json, key, (int32_t)bits);
    } else {
        char digits[NUMBER_BYTES];
        bool negative = kind == FIELD_INT64 && bits > INT64_MAX;
        snprintf(digits, sizeof(digits), "%s%" PRIu64, negative ? "-" : "", negative ? -bits : bits);
        json_string(json, key, digits);
    }
}

static void write_message(struct json *json, const char *key, const struct message_type *type, struct cursor message);

static void write_value(struct json *json, const char *key, const struct field_type *type, struct proto_field field)
{
    if (type->kind == FIELD_MESSAGE) {
        write_message(json, key, type->message, field.bytes);
    } else if (type->kind == FIELD_STRING) {
        json_text(json, key, proto_text(&field));
    } else if (type->kind == FIELD_BYTES) {
        write_base64(json, key, proto_text(&field));
    } else if (field.wire != WIRE_BYTES) {
        write_number(json, key, type->kind, field.value);
    } else {
        while (cursor_left(&field.bytes))
            write_number(json, key, type->kind, cursor_uleb(&field.bytes));
    }
}

static void write_message(struct json *json, const char *key, const struct message_type *type, struct cursor message)
{
    json_open_object(json, key);
    for (const struct field_type *each = type->fields; each->number; each++) {
        char name[NAME_BYTES];
        struct proto_field field = message_field(message, each->number);
        if (!field.number || each->kind == FIELD_UNSUPPORTED)
            continue;
        if (!each->repeated) {
            write_value(json, camel_case(each->name, name), each, field);
            continue;
        }
        json_open_array(json, camel_case(each->name, name));
        for (struct cursor rest = message; message_next(&rest, each->number, &field);)
            write_value(json, NULL, each, field);
        json_close_array(json);
    }
    json_close_object(json);
}

void message_to_json(const struct message_type *type, struct cursor message, struct buffer *json)
{
    write_message(&(struct json){.buffer = json}, NULL, type, message);
}
