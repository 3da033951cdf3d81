#include "service/server/base64.h"

static int value_of(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' || digit == '-' ? 62 : digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_decode(struct text text, struct buffer *bytes)
{
    text.length -= text_ends_with(text, "==") ? 2 : text_ends_with(text, "=");
    uint8_t *out = buffer_extend(bytes, text.length * 3 / 4);
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; out && i < text.length; i++) {
        int value = value_of(text.bytes[i]);
        if (value < 0)
            return false;
        bits = bits << 6 | (unsigned)value;
        bit_count += 6;
        if (bit_count >= 8)
            *out++ = (uint8_t)(bits >> (bit_count -= 8));
    }
    return text.length % 4 != 1;
}
