#include "base/json_reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/json_token.h"

#define END_OF_TEXT (-1)

struct json_reader json_reader_of_text(struct text text)
{
    const char *start = text.length ? text.bytes : "";
    return (struct json_reader){.start = start, .at = start, .end = start + text.length, .line = 1};
}

struct json_reader json_reader_of_stream(struct stream *stream)
{
    struct json_reader json = json_reader_of_text(stream_pending(stream));
    json.stream = stream;
    json.start_offset = stream_offset(stream);
    return json;
}

void json_reader_deinit(struct json_reader *json)
{
    error_free(json->error);
    buffer_deinit(&json->key);
    buffer_deinit(&json->unescaped);
}

/* With nothing left to read, every later call stops by itself. */
static void stop(struct json_reader *json, struct error *error)
{
    json->error = error;
    json->end = json->at;
    json->stream = NULL;
}

void json_fail(struct json_reader *json, const char *format, ...)
{
    if (json->error)
        return;
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    uint64_t offset = json->start_offset + (uint64_t)(json->at - json->start);
    stop(json, error_new("line %" PRIu64 ", offset %" PRIu64 ": %s", json->line, offset, cause));
}

static inline struct text unread(const struct json_reader *json)
{
    return (struct text){json->at, (size_t)(json->end - json->at)};
}

/* Whether `size` bytes are unread, once the stream has been asked for them. This moves them. */
static bool look_ahead(struct json_reader *json, size_t size)
{
    if (unread(json).length < size && json->stream) {
        stream_consume(json->stream, (size_t)(json->at - json->start));
        struct error *error = stream_fill(json->stream, size);
        struct text pending = stream_pending(json->stream);
        json->start = json->at = pending.bytes;
        json->end = pending.bytes + pending.length;
        json->start_offset = stream_offset(json->stream);
        if (error)
            stop(json, error);
    }
    return unread(json).length >= size;
}

static int skip_white_space(struct json_reader *json)
{
    do {
        for (const char *at = json->at; at < json->end; at++) {
            if (*at == '\n') {
                json->line++;
            } else if (*at != ' ' && *at != '\t' && *at != '\r') {
                json->at = at;
                return (uint8_t)*at;
            }
        }
        json->at = json->end;
    } while (look_ahead(json, 1));
    return END_OF_TEXT;
}

/* The first byte of the next token, which stays unread. */
static inline int next_byte(struct json_reader *json)
{
    return json->at < json->end && (uint8_t)*json->at > ' ' ? (uint8_t)*json->at : skip_white_space(json);
}

static void fail_cut_short(struct json_reader *json)
{
    json->at = json->end;
    json_fail(json, "the JSON is cut short");
}

static void fail_expecting(struct json_reader *json, const char *expected)
{
    int byte = next_byte(json);
    if (byte == END_OF_TEXT)
        fail_cut_short(json);
    else if (byte > ' ' && byte <= '~')
        json_fail(json, "expected %s, not '%c'", expected, byte);
    else
        json_fail(json, "expected %s, not the byte 0x%02x", expected, (unsigned)byte);
}

static inline bool take(struct json_reader *json, char byte, const char *expected)
{
    if (next_byte(json) != byte) {
        fail_expecting(json, expected);
        return false;
    }
    json->at++;
    return true;
}

enum json_kind json_peek(struct json_reader *json)
{
    switch (next_byte(json)) {
    case '{':
        return JSON_OBJECT;
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case '-':
    case '0' ... '9':
        return JSON_NUMBER;
    case 't':
    case 'f':
        return JSON_BOOLEAN;
    case 'n':
        return JSON_NULL;
    default:
        fail_expecting(json, "a value");
        return JSON_NONE;
    }
}

static void enter(struct json_reader *json, char bracket, const char *expected)
{
    if (take(json, bracket, expected) && ++json->depth > JSON_MAX_DEPTH)
        json_fail(json, "nested deeper than the limit of %d levels", JSON_MAX_DEPTH);
    json->has_element = false;
}

void json_enter_object(struct json_reader *json)
{
    enter(json, '{', "an object");
}

void json_enter_array(struct json_reader *json)
{
    enter(json, '[', "an array");
}

static inline bool advance(struct json_reader *json, char bracket, const char *expected)
{
    bool had_element = json->has_element;
    json->has_element = true;
    if (next_byte(json) != bracket)
        return had_element ? take(json, ',', expected) : !json->error;
    json->at++;
    json->depth--;
    return false;
}

bool json_next_element(struct json_reader *json)
{
    return advance(json, ']', "',' or ']'");
}

bool json_next_key(struct json_reader *json, struct text *key_ret)
{
    if (!advance(json, '}', "',' or '}'"))
        return false;
    struct text key = json_read_string(json);
    buffer_clear(&json->key);
    buffer_append(&json->key, key.bytes, key.length);
    if (json->key.failed)
        json_fail(json, "out of memory");
    *key_ret = buffer_text(&json->key);
    return take(json, ':', "':'");
}

static void take_word(struct json_reader *json, const char *word)
{
    size_t length = strlen(word);
    if (!look_ahead(json, length) && memcmp(json->at, word, unread(json).length) == 0)
        fail_cut_short(json);
    else if (text_starts_with(unread(json), word))
        json->at += length;
    else
        json_fail(json, "expected '%s'", word);
}

bool json_next_field(struct json_reader *json, struct text *key_ret)
{
    while (json_next_key(json, key_ret)) {
        if (next_byte(json) != 'n')
            return true;
        take_word(json, "null");
    }
    return false;
}

bool json_read_boolean(struct json_reader *json)
{
    int byte = next_byte(json);
    if (byte == 't' || byte == 'f')
        take_word(json, byte == 't' ? "true" : "false");
    else
        fail_expecting(json, "true or false");
    return byte == 't' && !json->error;
}

/* The size of what stands before the closing quote, all of which is then unread. */
static size_t measure_string(struct json_reader *json, bool *has_escapes_ret)
{
    for (size_t size = 0;;) {
        size = json_token_skip_plain(unread(json), size);
        if (size > JSON_MAX_STRING_BYTES) {
            json_fail(json, "a string is longer than the limit of %zu MiB", JSON_MAX_STRING_BYTES / MIB);
        } else if (size >= unread(json).length) {
            if (look_ahead(json, size + 1))
                continue;
            fail_cut_short(json);
        } else if (json->at[size] == '\\') {
            *has_escapes_ret = true;
            size += 2;
            continue;
        } else if (json->at[size] != '"') {
            json->at += size;
            json_fail(json, "a string holds the control character 0x%02x", (unsigned)*json->at);
        }
        return size;
    }
}

static struct text read_any_string(struct json_reader *json)
{
    bool has_escapes = false;
    size_t size = take(json, '"', "a string") ? measure_string(json, &has_escapes) : 0;
    struct text string = {json->at, size};
    if (has_escapes && !json->error) {
        buffer_clear(&json->unescaped);
        size_t valid_bytes = json_token_unescape(string, &json->unescaped);
        string = buffer_text(&json->unescaped);
        if (valid_bytes < size || json->unescaped.failed) {
            json->at += valid_bytes;
            json_fail(json, "%s", valid_bytes < size ? "a string holds a bad escape" : "out of memory");
        }
    }
    if (json->error)
        return text_of("");
    json->at += size + 1;
    return string;
}

struct text json_read_string(struct json_reader *json)
{
    if (next_byte(json) == '"') {
        size_t end = json_token_skip_plain(unread(json), 1);
        if (end < unread(json).length && json->at[end] == '"' && end <= JSON_MAX_STRING_BYTES) {
            json->at += end + 1;
            return (struct text){json->at - end, end - 1};
        }
    }
    return read_any_string(json);
}

double json_read_number(struct json_reader *json)
{
    int byte = next_byte(json);
    if (byte != '-' && (byte < '0' || byte > '9')) {
        fail_expecting(json, "a number");
        return 0;
    }
    look_ahead(json, JSON_MAX_NUMBER_BYTES + 1);
    double value = 0;
    size_t size =
        json_token_number((struct text){json->at, MIN(unread(json).length, JSON_MAX_NUMBER_BYTES + 1)}, &value);
    if (size > JSON_MAX_NUMBER_BYTES)
        json_fail(json, "a number is longer than the limit of %d characters", JSON_MAX_NUMBER_BYTES);
    else if (size == unread(json).length && (json->depth || isnan(value))) /* it may have lost digits */
        fail_cut_short(json);
    else if (!isfinite(value))
        json_fail(json, "a number is %s", isnan(value) ? "malformed" : "too large");
    if (json->error)
        return 0;
    json->at += size;
    return value;
}

/* The bulk of a large profile is a few digits and then a comma or a bracket. */
static inline bool take_small_integer(struct json_reader *json, int64_t *ret)
{
    enum {
        MAX_DIGITS = 15
    };
    if (next_byte(json) == END_OF_TEXT || unread(json).length <= MAX_DIGITS)
        return false;
    const char *digits = json->at;
    size_t size = 0;
    int64_t value = 0;
    for (; size < MAX_DIGITS && digits[size] >= '0' && digits[size] <= '9'; size++)
        value = value * 10 + (digits[size] - '0');
    if (!size || (digits[0] == '0' && size > 1) || (digits[size] != ',' && digits[size] != ']' && digits[size] != '}'))
        return false;
    json->at += size;
    *ret = value;
    return true;
}

int64_t json_read_integer(struct json_reader *json, int64_t least, int64_t most)
{
    int64_t value;
    if (!take_small_integer(json, &value)) {
        double number = json_read_number(json);
        value = fabs(number) < 0x1p62 && number == floor(number) ? (int64_t)number : INT64_MAX;
    }
    if (value < least || value > most)
        json_fail(json, "expected a whole number from %" PRId64 " to %" PRId64, least, most);
    return json->error ? 0 : value;
}

void json_skip(struct json_reader *json)
{
    bool is_object[JSON_MAX_DEPTH + 1];
    size_t open = 0;
    struct text key;
    do {
        enum json_kind kind = json_peek(json);
        if (kind == JSON_OBJECT || kind == JSON_ARRAY) {
            enter(json, *json->at, "a value");
            is_object[open++] = kind == JSON_OBJECT;
        } else if (kind == JSON_STRING) {
            json_read_string(json);
        } else if (kind == JSON_NUMBER) {
            json_read_number(json);
        } else if (kind == JSON_BOOLEAN) {
            json_read_boolean(json);
        } else {
            take_word(json, "null");
        }
        while (open && !(is_object[open - 1] ? json_next_key(json, &key) : json_next_element(json)))
            open--;
    } while (open);
}

struct text json_peek_flat_array(struct json_reader *json)
{
    const char *bracket = next_byte(json) == '[' ? memchr(json->at, ']', unread(json).length) : NULL;
    return (struct text){json->at, bracket ? (size_t)(bracket + 1 - json->at) : 0};
}

void json_skip_known(struct json_reader *json, struct text array)
{
    json->at += array.length;
    for (const char *at = array.bytes; (at = memchr(at, '\n', (size_t)(json->at - at))); at++)
        json->line++;
}

struct error *json_finish(struct json_reader *json)
{
    if (next_byte(json) != END_OF_TEXT)
        fail_expecting(json, "the end of the JSON");
    return TAKE(json->error);
}
