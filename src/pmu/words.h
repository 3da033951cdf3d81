/* Taking apart the short texts of the event syntax and of sysfs. */
#pragma once

#include <ctype.h>

#include "base/text.h"

/* The arguments for "%.*s". */
#define TEXT_ARGUMENTS(text) (int)(text).length, (text).bytes

static inline bool word_is(struct text word, const char *string)
{
    return text_equal(word, text_of(string));
}

static inline bool word_has(struct text word, char byte)
{
    return word.length && memchr(word.bytes, byte, word.length);
}

/* Of line ends too, since a long list of events may be spread over lines. */
static inline struct text word_trim(struct text word)
{
    while (word.length && isspace((unsigned char)word.bytes[0]))
        word = text_after(word, 1);
    while (word.length && isspace((unsigned char)word.bytes[word.length - 1]))
        word.length--;
    return word;
}

/* Takes what precedes the first separator outside single quotes, and the separator. Without one, takes all. */
static inline struct text word_take(struct text *rest, char separator)
{
    struct text word = {rest->bytes, 0};
    for (bool is_quoted = false; word.length < rest->length && (is_quoted || word.bytes[word.length] != separator);)
        is_quoted ^= word.bytes[word.length++] == '\'';
    *rest = text_after(*rest, MIN(word.length + 1, rest->length));
    return word;
}

/* Digits alone, in base 10 or 16. 0x makes it 16. */
static inline bool word_to_number(struct text word, unsigned base, uint64_t *ret)
{
    if (text_starts_with(word, "0x") || text_starts_with(word, "0X")) {
        word = text_after(word, 2);
        base = 16;
    }
    uint64_t value = 0;
    for (size_t i = 0; i < word.length; i++) {
        int byte = tolower((unsigned char)word.bytes[i]);
        unsigned digit = isdigit(byte) ? (unsigned)byte - '0' : isxdigit(byte) ? (unsigned)byte - 'a' + 10 : base;
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *ret = value;
    return word.length > 0;
}

/* "3" or "0-7", with both ends below `limit`. */
static inline bool word_to_range(struct text word, uint64_t limit, uint64_t *first_ret, uint64_t *last_ret)
{
    bool has_last = word_has(word, '-');
    struct text first = word_take(&word, '-');
    return word_to_number(first, 10, first_ret) && word_to_number(has_last ? word : first, 10, last_ret) &&
           *first_ret <= *last_ret && *last_ret < limit;
}
