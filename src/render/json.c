#include "render/json.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/decimal.h"
#include "base/escape.h"

enum {
    LEVELS_ON_LINES = 2
};

static void append(struct json *json, const char *string)
{
    buffer_append(json->buffer, string, strlen(string));
}

static void append_quoted(struct json *json, struct text text)
{
    append(json, "\"");
    escape_json(json->buffer, text);
    append(json, "\"");
}

static void begin_line(struct json *json)
{
    buffer_append(json->buffer, "\n    ", 1 + 2 * json->depth);
}

static bool has_lines(const struct json *json)
{
    return json->depth <= LEVELS_ON_LINES && !json->on_one_line;
}

static void begin_element(struct json *json, const char *key)
{
    if (json->has_element)
        append(json, has_lines(json) ? "," : ", ");
    if (json->depth && has_lines(json))
        begin_line(json);
    json->has_element = true;
    if (key) {
        append_quoted(json, text_of(key));
        append(json, ": ");
    }
}

static void open_level(struct json *json, const char *key, const char *bracket)
{
    begin_element(json, key);
    append(json, bracket);
    json->depth++;
    json->has_element = false;
}

static void close_level(struct json *json, const char *bracket)
{
    bool ends_line = has_lines(json) && json->has_element;
    json->depth--;
    if (ends_line)
        begin_line(json);
    append(json, bracket);
    json->has_element = true;
    if (!json->depth)
        append(json, "\n");
}

void json_open_object(struct json *json, const char *key)
{
    open_level(json, key, "{");
}

void json_close_object(struct json *json)
{
    close_level(json, "}");
}

void json_open_array(struct json *json, const char *key)
{
    open_level(json, key, "[");
}

void json_close_array(struct json *json)
{
    close_level(json, "]");
}

void json_text(struct json *json, const char *key, struct text text)
{
    begin_element(json, key);
    append_quoted(json, text);
}

void json_shown(struct json *json, const char *key, struct text text)
{
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    escape_terminal(&shown, text);
    json_text(json, key, buffer_text(&shown));
    json->buffer->failed |= shown.failed;
}

void json_string(struct json *json, const char *key, const char *string)
{
    begin_element(json, key);
    if (string)
        append_quoted(json, text_of(string));
    else
        append(json, "null");
}

void json_integer(struct json *json, const char *key, uint64_t value)
{
    begin_element(json, key);
    decimal_append_integer(json->buffer, value);
}

void json_number(struct json *json, const char *key, double value)
{
    begin_element(json, key);
    if (isfinite(value))
        decimal_append(json->buffer, value);
    else
        append(json, "null");
}

void json_boolean(struct json *json, const char *key, bool value)
{
    begin_element(json, key);
    append(json, value ? "true" : "false");
}
