/* Bytes being put together. A failed allocation marks the buffer for good, so a writer checks `failed` once. */
#pragma once

#include "base/text.h"

/* A zeroed buffer is empty. Once anything has been appended, a NUL follows the bytes. */
struct buffer {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

void buffer_deinit(struct buffer *buffer);

/* Empties the buffer, and keeps its memory. */
void buffer_clear(struct buffer *buffer);

/* Appends `size` bytes for the caller to fill in. NULL on failure. */
void *buffer_extend(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The bytes as a C string, valid until the buffer changes. */
static inline const char *buffer_string(const struct buffer *buffer)
{
    return buffer->length ? buffer->bytes : "";
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer_string(buffer), buffer->length};
}
