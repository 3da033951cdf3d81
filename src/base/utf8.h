/* UTF-8, one character at a time. */
#pragma once

#include "base/text.h"

#define UTF8_MAX_BYTES 4
#define UNICODE_REPLACEMENT 0xfffd

/*
 * Decodes the first character of `text`, which is not empty. Returns its size, or 0 if the bytes there are not UTF-8:
 * overlong forms, surrogates and values past U+10FFFF are not.
 */
size_t utf8_decode(struct text text, uint32_t *code_point_ret);

/* Writes a code point of U+10FFFF or less to `bytes`, and returns how many it took. */
size_t utf8_encode(uint32_t code_point, char bytes[static UTF8_MAX_BYTES]);
