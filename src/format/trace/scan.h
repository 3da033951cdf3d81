/* Taking text apart from its start. A function that gives false has taken nothing. */
#pragma once

#include "base/text.h"

static inline bool scan_prefix(struct text *text, const char *prefix)
{
    if (!text_starts_with(*text, prefix))
        return false;
    *text = text_after(*text, strlen(prefix));
    return true;
}

/* Takes what comes before the first `end`, or else everything, and drops that `end`. */
static inline struct text scan_until(struct text *text, char end)
{
    const char *found = text->length ? memchr(text->bytes, end, text->length) : NULL;
    struct text part = {text->bytes, found ? (size_t)(found - text->bytes) : text->length};
    if (text->length)
        *text = text_after(*text, part.length + (found != NULL));
    return part;
}

/* Takes all up to the end of the first `marker`. */
static inline bool scan_past(struct text *text, const char *marker)
{
    const char *found = text->length ? memmem(text->bytes, text->length, marker, strlen(marker)) : NULL;
    if (found)
        *text = text_after(*text, (size_t)(found - text->bytes) + strlen(marker));
    return found;
}

/* Digits of base 10 or 16, as many as there are. False if there are none, or if the number does not fit. */
static inline bool scan_number(struct text *text, unsigned base, uint64_t *ret)
{
    size_t length = 0;
    for (*ret = 0; length < text->length; length++) {
        unsigned byte = (uint8_t)text->bytes[length], letter = (byte | ' ') - 'a';
        unsigned digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : base;
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(*ret, base, ret) || __builtin_add_overflow(*ret, digit, ret))
            return false;
    }
    if (length)
        *text = text_after(*text, length);
    return length;
}

/* Decimal, or hexadecimal after "0x". A negative number wraps around. */
static inline bool scan_integer(struct text *text, uint64_t *ret)
{
    struct text rest = *text;
    bool is_negative = scan_prefix(&rest, "-");
    unsigned base = scan_prefix(&rest, "0x") ? 16 : 10;
    if (!scan_number(&rest, base, ret))
        return false;
    *ret = is_negative ? -*ret : *ret;
    *text = rest;
    return true;
}

static inline bool byte_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool byte_is_of_name(char byte)
{
    return byte_is_digit(byte) || byte == '_' || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
}

/* Letters, digits and underscores. */
static inline struct text scan_name(struct text *text)
{
    struct text name = {text->bytes, 0};
    while (name.length < text->length && byte_is_of_name(text->bytes[name.length]))
        name.length++;
    *text = text_after(*text, name.length);
    return name;
}
