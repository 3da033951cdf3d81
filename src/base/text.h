/* A run of bytes that someone else owns. It need not end in a NUL, nor be valid UTF-8. */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct text {
    const char *bytes;
    size_t length;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

/* What follows the first `size` bytes, which are there. */
static inline struct text text_after(struct text text, size_t size)
{
    return (struct text){text.bytes + size, text.length - size};
}

static inline bool text_starts_with(struct text text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(struct text text, const char *suffix)
{
    return text.length >= strlen(suffix) && text_starts_with(text_after(text, text.length - strlen(suffix)), suffix);
}

static inline bool byte_is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static inline struct text text_trim_start(struct text text)
{
    while (text.length && byte_is_blank(text.bytes[0]))
        text = text_after(text, 1);
    return text;
}

static inline struct text text_trim_end(struct text text)
{
    while (text.length && byte_is_blank(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

/* Bytewise, for sorting. */
static inline int text_compare(struct text a, struct text b)
{
    int order = a.length && b.length ? memcmp(a.bytes, b.bytes, MIN(a.length, b.length)) : 0;
    return order ? order : COMPARE(a.length, b.length);
}

static inline bool string_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* What follows the last slash. */
static inline const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
