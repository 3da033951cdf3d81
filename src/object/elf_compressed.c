#include "object/elf_compressed.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "base/huge_pages.h"

#ifndef ELFCOMPRESS_ZSTD /* glibc 2.37 */
#define ELFCOMPRESS_ZSTD 2
#endif

#define GNU_MAGIC 0x42494c5a /* "ZLIB" */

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

/* Faulting in small pages one by one takes half as long as inflating into them. */
static uint8_t *allocate(size_t size)
{
    void *bytes;
    if (size < HUGE_PAGE_BYTES)
        return malloc(size);
    if (posix_memalign(&bytes, HUGE_PAGE_BYTES, size) != 0)
        return NULL;
    huge_pages_prefer(bytes, size);
    return bytes;
}

Elf64_Chdr elf_compressed_header(struct cursor *stored, bool is_gnu)
{
    Elf64_Chdr header = {0};
    if (is_gnu) {
        header.ch_type = cursor_u32(stored) == GNU_MAGIC ? ELFCOMPRESS_ZLIB : 0;
        header.ch_size = __builtin_bswap64(cursor_u64(stored));
    } else {
        cursor_copy(stored, &header, sizeof(header));
    }
    return header;
}

uint8_t *elf_compressed_expand(struct cursor stored, bool is_gnu, size_t *allowance_bytes, size_t *size_ret)
{
    Elf64_Chdr header = elf_compressed_header(&stored, is_gnu);
    if (header.ch_size == 0 || header.ch_size > MIN(*allowance_bytes, ELF_EXPANDED_LIMIT_BYTES))
        return NULL;
    if (header.ch_size > MIB && header.ch_size / ELF_EXPANSION_RATIO_LIMIT > cursor_left(&stored))
        return NULL;

    *allowance_bytes -= header.ch_size;
    AUTO_FREE uint8_t *bytes = allocate(header.ch_size);
    if (!bytes || !expand(header.ch_type, stored, bytes, header.ch_size))
        return NULL;
    *size_ret = header.ch_size;
    return TAKE(bytes);
}
