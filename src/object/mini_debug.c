#include "object/mini_debug.h"

#include <lzma.h>

#include "base/buffer.h"
#include "object/elf_compressed.h"

enum {
    EXPANDED_LIMIT_BYTES = 256 * MIB,
    DECODER_LIMIT_BYTES = 128 * MIB, /* what `xz -9` writes needs 65 MiB */
    STEP_BYTES = 64 * KIB,
};

static bool expand(struct elf_section stored, struct buffer *image)
{
    size_t limit_bytes = MIN(MAX(stored.size * ELF_EXPANSION_RATIO_LIMIT, MIB), EXPANDED_LIMIT_BYTES);
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, DECODER_LIMIT_BYTES, 0);
    stream.next_in = stored.bytes;
    stream.avail_in = stored.size;
    while (status == LZMA_OK && image->length <= limit_bytes) {
        stream.next_out = buffer_extend(image, STEP_BYTES);
        if (!stream.next_out)
            return false;
        stream.avail_out = STEP_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        image->length -= stream.avail_out;
    }
    return status == LZMA_STREAM_END && image->length <= limit_bytes;
}

struct elf_file *mini_debug_open(struct elf_file *binary)
{
    struct elf_section stored;
    CLEANUP(buffer_deinit) struct buffer image = {0}, path = {0};
    if (!elf_file_section(binary, ".gnu_debugdata", &stored) || !expand(stored, &image))
        return NULL;

    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    buffer_printf(&path, "%s(.gnu_debugdata)", elf_file_path(binary));
    error_free(elf_file_adopt_memory(TAKE(image.bytes), image.length, buffer_string(&path), &file));
    if (!file)
        return NULL;
    /* Some tools leave the note out. */
    const char *build_id = elf_file_build_id(file);
    return !*build_id || strcmp(build_id, elf_file_build_id(binary)) == 0 ? TAKE(file) : NULL;
}
