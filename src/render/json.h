/* Writes JSON into a buffer, placing the commas. An element of the outer two levels begins a line. */
#pragma once

#include "base/buffer.h"

/* Zero but for `buffer` at the start. */
struct json {
    struct buffer *buffer;
    unsigned depth;
    bool has_element; /* in the innermost open object or array */
    bool on_one_line; /* may be set at the start too, for a series of documents */
};

/* `key` is NULL for an element of an array, and for the document itself. Keys and strings may hold any bytes. */
void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

void json_text(struct json *json, const char *key, struct text text);
void json_string(struct json *json, const char *key, const char *string); /* NULL gives null */
void json_shown(struct json *json, const char *key, struct text text);    /* escaped as for a terminal first */
void json_integer(struct json *json, const char *key, uint64_t value);
void json_number(struct json *json, const char *key, double value); /* null unless finite */
void json_boolean(struct json *json, const char *key, bool value);
