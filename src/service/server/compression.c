#include "service/server/compression.h"

#include <libdeflate.h>

#include "base/cursor.h"
#include "service/refusal.h"

enum {
    MAX_LIKELY_RATIO = 64,
    QUICKEST_LEVEL = 1,
};

DEFINE_CLEANUP(struct libdeflate_decompressor, libdeflate_free_decompressor)
DEFINE_CLEANUP(struct libdeflate_compressor, libdeflate_free_compressor)

struct error *allowance_reserve(const struct allowance *allowance, size_t bytes)
{
    return allowance->request ? http_request_reserve(allowance->request, bytes) : NULL;
}

void allowance_release(const struct allowance *allowance, size_t bytes)
{
    if (allowance->request)
        http_request_release(allowance->request, bytes);
}

void expansion_deinit(struct expansion *expansion)
{
    if (expansion->allowance)
        allowance_release(expansion->allowance, expansion->room_bytes);
    free(expansion->bytes);
    *expansion = (struct expansion){0};
}

static struct error *make_room(const struct allowance *allowance, size_t room_bytes, struct expansion *expansion)
{
    expansion_deinit(expansion);
    TRY(allowance_reserve(allowance, room_bytes));
    *expansion = (struct expansion){allowance, malloc(room_bytes + 1), room_bytes};
    TRY_ALLOC(expansion->bytes);
    return NULL;
}

/* The last member ends in its size. That is mostly the size of all, but nothing vouches for it. */
static size_t likely_size(struct text compressed)
{
    size_t tail_bytes = MIN(compressed.length, sizeof(uint32_t));
    struct cursor tail = cursor_of(compressed.bytes + compressed.length - tail_bytes, tail_bytes);
    size_t stated_bytes = cursor_u32(&tail);
    return MIN(stated_bytes, compressed.length * MAX_LIKELY_RATIO);
}

static enum libdeflate_result expand_members(struct libdeflate_decompressor *decompressor, struct text compressed,
                                             const struct expansion *into, size_t *length_ret)
{
    *length_ret = 0;
    while (compressed.length) {
        size_t taken, made;
        enum libdeflate_result result =
            libdeflate_gzip_decompress_ex(decompressor, compressed.bytes, compressed.length, into->bytes + *length_ret,
                                          into->room_bytes - *length_ret, &taken, &made);
        if (result != LIBDEFLATE_SUCCESS)
            return result;
        compressed = text_after(compressed, taken);
        *length_ret += made;
    }
    return LIBDEFLATE_SUCCESS;
}

struct error *compression_expand(struct allowance *allowance, struct text *bytes, struct expansion *expansion)
{
    CLEANUP(libdeflate_free_decompressor_pointer)
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    TRY_ALLOC(decompressor);
    size_t left_bytes = allowance->limit_bytes - allowance->expanded_bytes, length;
    for (size_t room_bytes = likely_size(*bytes);; room_bytes = 4 * room_bytes + KIB) {
        TRY(make_room(allowance, MIN(room_bytes, left_bytes), expansion));
        enum libdeflate_result result = expand_members(decompressor, *bytes, expansion, &length);
        if (result == LIBDEFLATE_SUCCESS)
            break;
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            return REFUSE(REFUSAL_UNREADABLE, "the gzip data is damaged or cut short");
        if (room_bytes >= left_bytes)
            return REFUSE(REFUSAL_TOO_LARGE, "the gzip data expands to more than the limit of %zu bytes",
                          allowance->limit_bytes);
    }
    allowance->expanded_bytes += length;
    *bytes = (struct text){expansion->bytes, length};
    return NULL;
}

bool compression_shrink(struct buffer *body)
{
    CLEANUP(libdeflate_free_compressor_pointer)
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(QUICKEST_LEVEL);
    AUTO_FREE char *room = malloc(body->length);
    size_t length =
        compressor && room ? libdeflate_gzip_compress(compressor, body->bytes, body->length, room, body->length) : 0;
    if (!length)
        return false;
    buffer_clear(body);
    buffer_append(body, room, length);
    return true;
}
