#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/vector.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
}

inline void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (size >= buffer->capacity - buffer->length && !buffer->failed)
        buffer->failed =
            size == SIZE_MAX || !vector_grow(&buffer->bytes, &buffer->capacity, buffer->length, size + 1, 1);
    if (buffer->failed)
        return NULL;
    char *room = buffer->bytes + buffer->length;
    buffer->length += size;
    room[size] = 0;
    return room;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = buffer_extend(buffer, size);
    if (room && size)
        memcpy(room, bytes, size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = length < 0 ? NULL : buffer_extend(buffer, (size_t)length);
    if (!room) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
}
