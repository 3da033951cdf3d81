/*
 * Messages that travel as protobuf or as its JSON. The methods read and write only the former, and a description of
 * each message is enough to check it and to convert it.
 */
#pragma once

#include "base/error.h"
#include "base/protobuf.h"

enum field_kind {
    FIELD_STRING,
    FIELD_BYTES,
    FIELD_INT64,
    FIELD_UINT64,
    FIELD_BOOL,
    FIELD_DOUBLE,
    FIELD_ENUM,
    FIELD_MESSAGE,
    FIELD_UNSUPPORTED, /* a request with anything in it is refused */
};

struct field_type {
    uint32_t number;  /* 0 ends a table */
    const char *name; /* as in the .proto file; JSON has it so, or in camel case */
    enum field_kind kind;
    bool repeated;
    const struct message_type *message;
    const char *const *values; /* the names of an enum's, from 0 up to a NULL */
};

/* No type may contain itself. */
struct message_type {
    const struct field_type *fields;
    bool is_closed; /* unknown fields are refused rather than ignored, as they would narrow the answer */
};

/* The errors of these two are refusals. In a message that has passed the check, no known field is malformed. */
MUST_CHECK struct error *message_check(const struct message_type *type, struct cursor message);
MUST_CHECK struct error *message_from_json(const struct message_type *type, struct text json, struct buffer *message);

/* Leaves out what the type does not describe. */
void message_to_json(const struct message_type *type, struct cursor message, struct buffer *json);

/* The error for a field that is FIELD_UNSUPPORTED, or unknown to a closed type. */
NEW_ERROR struct error *message_unsupported(struct text name);

static inline struct cursor message_of(const struct buffer *buffer)
{
    return cursor_of(buffer->bytes, buffer->length);
}

/* The last occurrence of a field, which is the one that counts; zeroed if there is none. */
struct proto_field message_field(struct cursor message, uint32_t number);
struct text message_text(struct cursor message, uint32_t number);
int64_t message_integer(struct cursor message, uint32_t number);
double message_double(struct cursor message, uint32_t number);

/* Moves on to the next occurrence of a repeated field. */
bool message_next(struct cursor *message, uint32_t number, struct proto_field *field);

void message_put_double(struct buffer *message, uint32_t number, double value);

/* Clients refuse a whole message for one string that is not UTF-8, so this spells such bytes out, as \xff. */
void message_put_string(struct buffer *message, uint32_t number, struct text text);
