#include "format/trace/dat_unpack.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/decompress.h"

/* The largest blocks are kallsyms and the events' descriptions, of some tens of MiB at most. */
#define MAX_BLOCK_BYTES (256 * MIB)
#define MAX_SHOWN_NAME_BYTES 32

struct error *dat_unpacker_init(struct dat_unpacker *unpacker, struct text algorithm, size_t file_bytes)
{
    *unpacker =
        (struct dat_unpacker){.allowance_bytes = DECOMPRESS_ALLOWANCE_BYTES + file_bytes * DECOMPRESS_MAX_RATIO};
    if (text_equal(algorithm, text_of("zlib")))
        TRY_ALLOC(unpacker->zlib = libdeflate_alloc_decompressor());
    else if (text_equal(algorithm, text_of("zstd")))
        TRY_ALLOC(unpacker->zstd = ZSTD_createDCtx());
    else if (!text_equal(algorithm, text_of("none")))
        return error_new("it is compressed with '%.*s', and dwell reads only zstd and zlib",
                         (int)MIN(algorithm.length, MAX_SHOWN_NAME_BYTES), algorithm.bytes);
    return NULL;
}

void dat_unpacker_deinit(struct dat_unpacker *unpacker)
{
    libdeflate_free_decompressor(unpacker->zlib);
    ZSTD_freeDCtx(unpacker->zstd);
}

static bool expand(struct dat_unpacker *unpacker, const void *packed, size_t packed_bytes, void *room, size_t size)
{
    if (unpacker->zlib)
        return libdeflate_zlib_decompress(unpacker->zlib, packed, packed_bytes, room, size, NULL) == LIBDEFLATE_SUCCESS;
    return unpacker->zstd && ZSTD_decompressDCtx(unpacker->zstd, room, size, packed, packed_bytes) == size;
}

struct error *dat_unpack(struct dat_unpacker *unpacker, struct cursor *cursor, struct buffer *into)
{
    buffer_clear(into);
    size_t packed_bytes = cursor_u32(cursor), size = cursor_u32(cursor);
    const uint8_t *packed = cursor_bytes(cursor, packed_bytes);
    if (size > MAX_BLOCK_BYTES)
        cursor_fail(cursor);
    if (cursor->failed || !size)
        return NULL;
    if (size > unpacker->allowance_bytes)
        return error_new("its data expands to more than the limit of %d times its size", DECOMPRESS_MAX_RATIO);
    unpacker->allowance_bytes -= size;
    void *room = buffer_extend(into, size);
    TRY_ALLOC(room);
    if (!expand(unpacker, packed, packed_bytes, room, size)) {
        buffer_clear(into);
        cursor_fail(cursor);
    }
    return NULL;
}
