#include "base/valid_text.h"

#include "base/utf8.h"

#define ELLIPSIS "..."

static size_t valid_bytes(struct text text)
{
    size_t at = 0;
    for (size_t size = 1; size && at < text.length; at += size) {
        uint32_t code_point;
        size = (uint8_t)text.bytes[at] < 0x80 ? 1 : utf8_decode(text_after(text, at), &code_point);
    }
    return at;
}

void valid_text_append(struct buffer *buffer, struct text text, size_t limit_bytes)
{
    size_t start = buffer->length;
    for (size_t size; (size = valid_bytes(text)) < text.length; text = text_after(text, size + 1)) {
        buffer_append(buffer, text.bytes, size);
        buffer_printf(buffer, "\\x%02x", (uint8_t)text.bytes[size]);
    }
    buffer_append(buffer, text.bytes, text.length);
    if (buffer->length - start > limit_bytes) {
        buffer->length = start + valid_bytes((struct text){buffer->bytes + start, limit_bytes - strlen(ELLIPSIS)});
        buffer_append(buffer, ELLIPSIS, strlen(ELLIPSIS));
    }
}
