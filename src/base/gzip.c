#include "base/gzip.h"

#include <libdeflate.h>

enum {
    COMPRESSION_LEVEL = 4
};

void gzip_append(struct buffer *buffer, struct text bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor) {
        buffer->failed = true;
        return;
    }
    size_t bound = libdeflate_gzip_compress_bound(compressor, bytes.length);
    char *room = buffer_extend(buffer, bound);
    if (room) {
        buffer->length -= bound - libdeflate_gzip_compress(compressor, bytes.bytes, bytes.length, room, bound);
        buffer->bytes[buffer->length] = 0;
    }
    libdeflate_free_compressor(compressor);
}
