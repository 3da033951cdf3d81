/* The spelling of JSON's strings and numbers, for json_reader.c. */
#pragma once

#include "base/buffer.h"

/* The offset of the first quote, backslash or control character from `at` on; or of the end, unless `at` is past it. */
static inline size_t json_token_skip_plain(struct text text, size_t at)
{
    while (at < text.length && text.bytes[at] != '"' && text.bytes[at] != '\\' && (uint8_t)text.bytes[at] >= ' ')
        at++;
    return at;
}

/* Appends what the inside of a string stands for. Returns the offset of the first bad escape, or else the length. */
size_t json_token_unescape(struct text inside, struct buffer *buffer);

/*
 * Reads the number that `text` begins with, and returns its size. If it is malformed, the value is NaN and the size is
 * that of the part that could begin a number. A number longer than JSON_MAX_NUMBER_BYTES may give NaN too.
 */
size_t json_token_number(struct text text, double *ret);
