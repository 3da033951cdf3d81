#include "base/json_token.h"

#include <ctype.h>
#include <math.h>

#include "base/json_reader.h"
#include "base/utf8.h"

#define UNIT_ESCAPE_BYTES 6 /* \u00e9 */
#define MAX_EXACT_DIGITS 15 /* such digits, and a power of ten that long, are exact in a double */

static bool parse_unit_escape(struct text text, uint32_t *ret)
{
    if (text.length < UNIT_ESCAPE_BYTES || !text_starts_with(text, "\\u"))
        return false;
    *ret = 0;
    for (size_t i = 2; i < UNIT_ESCAPE_BYTES; i++) {
        uint8_t digit = (uint8_t)text.bytes[i];
        if (!isxdigit(digit))
            return false;
        *ret = *ret << 4 | (uint32_t)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return true;
}

/* Returns the size of the escape that `text` begins with, or 0 if it is bad. */
static size_t parse_escape(struct text text, uint32_t *code_point_ret)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = text.length > 1 ? memchr(letters, text.bytes[1], sizeof(letters) - 1) : NULL;
    if (letter) {
        *code_point_ret = (uint8_t)meanings[letter - letters];
        return 2;
    }
    uint32_t high, low;
    if (!parse_unit_escape(text, &high))
        return 0;
    if ((high & 0xfc00) == 0xd800 && parse_unit_escape(text_after(text, UNIT_ESCAPE_BYTES), &low) &&
        (low & 0xfc00) == 0xdc00) {
        *code_point_ret = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
        return 2 * UNIT_ESCAPE_BYTES;
    }
    *code_point_ret = (high & 0xf800) == 0xd800 ? UNICODE_REPLACEMENT : high;
    return UNIT_ESCAPE_BYTES;
}

size_t json_token_unescape(struct text inside, struct buffer *buffer)
{
    for (size_t at = 0;;) {
        size_t end = json_token_skip_plain(inside, at);
        buffer_append(buffer, inside.bytes + at, end - at);
        uint32_t code_point;
        size_t size = parse_escape(text_after(inside, end), &code_point);
        if (!size)
            return end;
        char bytes[UTF8_MAX_BYTES];
        buffer_append(buffer, bytes, utf8_encode(code_point, bytes));
        at = end + size;
    }
}

static inline bool take(struct text text, size_t *at, char byte)
{
    bool found = *at < text.length && text.bytes[*at] == byte;
    *at += found;
    return found;
}

/* Returns how many there were. `*value` wraps if they are many. */
static inline size_t take_digits(struct text text, size_t *at, uint64_t *value)
{
    size_t start = *at;
    for (; *at < text.length && text.bytes[*at] >= '0' && text.bytes[*at] <= '9'; ++*at)
        *value = *value * 10 + (uint64_t)(text.bytes[*at] - '0');
    return *at - start;
}

static double convert(struct text number)
{
    char copy[JSON_MAX_NUMBER_BYTES + 1];
    if (number.length > JSON_MAX_NUMBER_BYTES)
        return NAN;
    memcpy(copy, number.bytes, number.length);
    copy[number.length] = 0;
    return strtod(copy, NULL);
}

size_t json_token_number(struct text text, double *ret)
{
    static const double powers[MAX_EXACT_DIGITS] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    size_t at = 0, places = 0;
    uint64_t digits = 0, exponent = 0;
    *ret = NAN;
    bool negative = take(text, &at, '-');
    size_t whole = take_digits(text, &at, &digits);
    if (!whole || (whole > 1 && text.bytes[negative] == '0'))
        return negative;
    if (take(text, &at, '.') && !(places = take_digits(text, &at, &digits)))
        return at;
    bool has_exponent = take(text, &at, 'e') || take(text, &at, 'E');
    if (has_exponent) {
        if (!take(text, &at, '+'))
            take(text, &at, '-');
        if (!take_digits(text, &at, &exponent))
            return at;
    }
    if (has_exponent || whole + places > MAX_EXACT_DIGITS)
        *ret = convert((struct text){text.bytes, at});
    else
        *ret = (negative ? -(double)digits : (double)digits) / powers[places];
    return at;
}
