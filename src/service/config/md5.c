#include "service/config/md5.h"

#include <math.h>

#define BLOCK_BYTES 64

/* Words are little-endian, like the machine. */
static void add_block(uint32_t state[static 4], const void *block)
{
    static const uint8_t rotations[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    uint32_t words[16], a = state[0], b = state[1], c = state[2], d = state[3];
    memcpy(words, block, BLOCK_BYTES);
    for (unsigned step = 0; step < 64; step++) {
        unsigned round = step / 16, rotation = rotations[round][step % 4];
        uint32_t mixes[] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
        unsigned picks[] = {step, 5 * step + 1, 3 * step + 5, 7 * step};
        uint32_t sum = a + mixes[round] + words[picks[round] % 16] + (uint32_t)(fabs(sin(step + 1)) * 0x1p32);
        a = d;
        d = c;
        c = b;
        b += sum << rotation | sum >> (32 - rotation);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

void md5(struct text text, uint8_t digest[static MD5_BYTES])
{
    uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    uint64_t bits = (uint64_t)text.length * 8;
    for (; text.length >= BLOCK_BYTES; text = text_after(text, BLOCK_BYTES))
        add_block(state, text.bytes);

    uint8_t tail[2 * BLOCK_BYTES] = {0};
    memcpy(tail, text.bytes, text.length);
    tail[text.length] = 0x80;
    size_t length = text.length + sizeof(bits) < BLOCK_BYTES ? BLOCK_BYTES : sizeof(tail);
    memcpy(tail + length - sizeof(bits), &bits, sizeof(bits));
    for (size_t at = 0; at < length; at += BLOCK_BYTES)
        add_block(state, tail + at);
    memcpy(digest, state, MD5_BYTES);
}
