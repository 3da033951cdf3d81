#include "object/elf_compressed.h"

#include <elf.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/cleanup.h"

#ifndef ELFCOMPRESS_ZSTD /* glibc 2.37 */
#define ELFCOMPRESS_ZSTD 2
#endif

static bool expand(uint32_t type, struct cursor stored, uint8_t *into, size_t size)
{
    if (type == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(into, size, stored.at, cursor_left(&stored)) == size;
    /* libdeflate takes under half of zlib's time, and inflating is most of the wait for a first name. */
    struct libdeflate_decompressor *inflater = type == ELFCOMPRESS_ZLIB ? libdeflate_alloc_decompressor() : NULL;
    if (!inflater)
        return false;
    enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, stored.at, cursor_left(&stored), into, size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS;
}

uint8_t *elf_compressed_expand(struct cursor stored, size_t *size_ret)
{
    Elf64_Chdr header;
    cursor_copy(&stored, &header, sizeof(header));
    if (header.ch_size == 0 || header.ch_size > ELF_EXPANDED_LIMIT_BYTES)
        return NULL;
    if (header.ch_size > MIB && header.ch_size / ELF_EXPANSION_RATIO_LIMIT > cursor_left(&stored))
        return NULL;

    AUTO_FREE uint8_t *bytes = malloc(header.ch_size);
    if (!bytes || !expand(header.ch_type, stored, bytes, header.ch_size))
        return NULL;
    *size_ret = header.ch_size;
    return TAKE(bytes);
}
