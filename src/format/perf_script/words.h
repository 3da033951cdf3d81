/* The words of a line. perf pads its fields to fixed widths, so the blanks before a word help to tell what it is. */
#pragma once

#include "base/text.h"

struct word {
    struct text text;
    size_t start, end; /* in its line */
    size_t width;      /* its length and that of the blanks before it */
};

static inline bool byte_is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* The first word at or after `from`. It is empty at the end of the line. */
static inline struct word word_at(struct text line, size_t from)
{
    size_t start = from;
    while (start < line.length && byte_is_blank(line.bytes[start]))
        start++;
    size_t end = start;
    while (end < line.length && !byte_is_blank(line.bytes[end]))
        end++;
    return (struct word){.text = {line.bytes + start, end - start}, .start = start, .end = end, .width = end - from};
}

/* The last word that ends at or before `until`. It is empty at the start of the line. */
static inline struct word word_before(struct text line, size_t until)
{
    size_t end = text_trim_end((struct text){line.bytes, until}).length, start = end;
    while (start && !byte_is_blank(line.bytes[start - 1]))
        start--;
    size_t blanks = start - text_trim_end((struct text){line.bytes, start}).length;
    return (struct word){
        .text = {line.bytes + start, end - start}, .start = start, .end = end, .width = end - start + blanks};
}

/* The offset of the parenthesis that the last byte closes, or the length. */
static inline size_t find_opening_parenthesis(struct text text)
{
    size_t depth = 0;
    for (size_t i = text.length; i-- > 0;) {
        depth += text.bytes[i] == ')';
        if (text.bytes[i] == '(' && --depth == 0)
            return i;
    }
    return text.length;
}

/* False unless all of it is a number that fits. */
static inline bool word_decimal(struct text word, uint64_t *ret)
{
    *ret = 0;
    for (size_t i = 0; i < word.length; i++) {
        unsigned digit = (uint8_t)word.bytes[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(*ret, 10, ret) || __builtin_add_overflow(*ret, digit, ret))
            return false;
    }
    return word.length;
}

/* Likewise, in lower case and without "0x". */
static inline bool word_hexadecimal(struct text word, uint64_t *ret)
{
    /* Digits and letters alternate at random, so a branch between them would be the reader's largest cost. */
    bool valid = word.length && word.length <= 16;
    uint64_t value = 0;
    for (size_t i = 0; i < word.length; i++) {
        unsigned byte = (uint8_t)word.bytes[i];
        valid &= (byte - '0' < 10) | (byte - 'a' < 6);
        value = value << 4 | ((byte & 0xf) + 9 * (byte >> 6));
    }
    *ret = value;
    return valid;
}
