#include "base/utf8.h"

/* By the size of the encoding. */
static const uint32_t smallest_code_point[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
static const uint8_t lead_marker[] = {[2] = 0xc0, [3] = 0xe0, [4] = 0xf0};

size_t utf8_decode(struct text text, uint32_t *code_point_ret)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    if (bytes[0] < 0x80) {
        *code_point_ret = bytes[0];
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > text.length)
        return 0;

    uint32_t code_point = bytes[0] ^ lead_marker[size];
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code_point = code_point << 6 | (bytes[i] & 0x3f);
    }
    if (code_point < smallest_code_point[size] || code_point > 0x10ffff ||
        (code_point >= 0xd800 && code_point <= 0xdfff))
        return 0;
    *code_point_ret = code_point;
    return size;
}

size_t utf8_encode(uint32_t code_point, char bytes[static UTF8_MAX_BYTES])
{
    size_t size = 1;
    while (size < UTF8_MAX_BYTES && code_point >= smallest_code_point[size + 1])
        size++;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = (char)(0x80 | (code_point & 0x3f));
    bytes[0] = (char)(lead_marker[size] | code_point);
    return size;
}
