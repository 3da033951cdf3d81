/*
 * Reads JSON (RFC 8259) a value at a time, from memory or from a stream, without building a tree:
 *
 *     json_enter_object(&json);
 *     for (struct text key; json_next_key(&json, &key);) {
 *         if (json_key_is(key, "size"))
 *             size = json_read_number(&json);
 *         else
 *             json_skip(&json);
 *     }
 *     TRY(json_finish(&json));
 *
 * Each key and each element must be followed by reading or skipping one value. Like a cursor, the reader remembers its
 * first failure, such as a value of another kind than was asked for. From then on loops end and values are empty.
 *
 * Strings are not checked to be UTF-8, and may hold NULs. Half of a surrogate pair becomes U+FFFD.
 */
#pragma once

#include "base/buffer.h"
#include "base/stream.h"

#define JSON_MAX_DEPTH 8192
#define JSON_MAX_STRING_BYTES (16 * MIB)
#define JSON_MAX_NUMBER_BYTES 512

enum json_kind {
    JSON_NONE, /* the reader has failed */
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_STRING,
    JSON_NUMBER,
    JSON_BOOLEAN,
    JSON_NULL,
};

struct json_reader {
    struct error *error; /* the first failure; all else is private */
    const char *start, *at, *end;
    struct stream *stream; /* NULL if nothing follows `end` */
    uint64_t start_offset, line;
    unsigned depth;
    bool has_element; /* in the innermost open object or array */
    struct buffer key, unescaped;
};

/* The text or the stream must outlive the reader. */
struct json_reader json_reader_of_text(struct text text);
struct json_reader json_reader_of_stream(struct stream *stream);
void json_reader_deinit(struct json_reader *json);

/* The kind of the next value, which stays unread. */
enum json_kind json_peek(struct json_reader *json);

void json_enter_object(struct json_reader *json);
void json_enter_array(struct json_reader *json);

/* These leave the object or array, and return false, at its end. A key is valid until the next key or json_skip. */
bool json_next_key(struct json_reader *json, struct text *key_ret);
bool json_next_element(struct json_reader *json);

/* As json_next_key, but a member whose value is null counts as absent. */
bool json_next_field(struct json_reader *json, struct text *key_ret);

static inline bool json_key_is(struct text key, const char *name)
{
    return text_equal(key, text_of(name));
}

/* Valid until the next call. */
struct text json_read_string(struct json_reader *json);
/* Finite. */
double json_read_number(struct json_reader *json);
/* Fails unless the number is whole and within the bounds, which a double must hold exactly. */
int64_t json_read_integer(struct json_reader *json, int64_t least, int64_t most);
bool json_read_boolean(struct json_reader *json);

/* Passes over a value of any kind, and checks it. */
void json_skip(struct json_reader *json);

/*
 * For a caller that meets the same arrays of numbers over and over: the bytes from here to the first ']', unchecked and
 * valid until the next call; or none, if they are not at hand. If it has read those very bytes as an array before, it
 * may then pass over them with json_skip_known.
 */
struct text json_peek_flat_array(struct json_reader *json);
void json_skip_known(struct json_reader *json, struct text array);

/* Fails for a reason of the caller's. The line and the offset are put before the message. */
PRINTF_LIKE(2, 3) void json_fail(struct json_reader *json, const char *format, ...);

/* After the document: gives the failure, if any. Anything but white space after the document is one. */
MUST_CHECK struct error *json_finish(struct json_reader *json);
