#include "profile/reader.h"

#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"
#include "profile/decoder.h"
#include "profile/layout.h"
#include "profile/trace.h"

struct reader {
    struct cursor file;
    uint32_t checksum; /* the last one that held */
    ZSTD_DCtx *decompressor;
    struct buffer payload;
    struct decoder decoder;
};

static void reader_deinit(struct reader *reader)
{
    ZSTD_freeDCtx(reader->decompressor);
    buffer_deinit(&reader->payload);
    decoder_deinit(&reader->decoder);
}

bool profile_detect(struct text start)
{
    /* One wrong byte is let through, to be reported as damage and not read as some other format. */
    size_t length = MIN(start.length, FILE_MAGIC_BYTES), wrong = 0;
    for (size_t i = 0; i < length; i++)
        wrong += start.bytes[i] != FILE_MAGIC[i];
    return length == FILE_MAGIC_BYTES ? wrong <= 1 : length > 0 && wrong == 0;
}

static struct error *read_header(struct reader *reader, struct file_header *header)
{
    cursor_copy(&reader->file, header, sizeof(*header));
    if (reader->file.failed)
        return error_new("cut off inside its header");
    reader->checksum = (uint32_t)crc32(0, (void *)header, offsetof(struct file_header, checksum));
    if (header->checksum != reader->checksum || memcmp(header->magic, FILE_MAGIC, FILE_MAGIC_BYTES) != 0)
        return error_new("its header is damaged");
    if (header->major_version != FILE_MAJOR_VERSION)
        return error_new("written in version %u of the format, and this dwell reads version %d; it takes a later dwell",
                         header->major_version, FILE_MAJOR_VERSION);
    return NULL;
}

/* Takes the next chunk and returns NULL if it is whole; otherwise says what is wrong with the file. */
static const char *take_chunk(struct reader *reader, struct chunk_header *header, const uint8_t **stored_ret)
{
    if (!cursor_left(&reader->file))
        return "unfinished (still being recorded, or cut off)";
    cursor_copy(&reader->file, header, sizeof(*header));
    *stored_ret = cursor_bytes(&reader->file, header->stored_bytes);
    if (reader->file.failed)
        return "cut off or damaged";
    uLong checksum = crc32(reader->checksum, (void *)header, offsetof(struct chunk_header, checksum));
    reader->checksum = (uint32_t)crc32(checksum, *stored_ret, header->stored_bytes);
    return reader->checksum == header->checksum ? NULL : "damaged";
}

static struct error *decode_chunk(struct reader *reader, const struct chunk_header *header, const uint8_t *stored)
{
    size_t limit_bytes = MIN(FILE_MAX_PAYLOAD_BYTES, (size_t)header->stored_bytes * FILE_MAX_EXPANSION);
    if (header->payload_bytes > limit_bytes)
        return error_new("it expands to more than its limit of %zu bytes", limit_bytes);
    buffer_clear(&reader->payload);
    void *payload = buffer_extend(&reader->payload, header->payload_bytes);
    TRY_ALLOC(payload);
    size_t size =
        ZSTD_decompressDCtx(reader->decompressor, payload, header->payload_bytes, stored, header->stored_bytes);
    if (size != header->payload_bytes)
        return error_new("it does not decompress: %s", ZSTD_isError(size) ? ZSTD_getErrorName(size) : "too short");
    return decoder_add_payload(&reader->decoder, cursor_of(payload, size));
}

struct error *profile_read(struct text file, const char *name, struct warnings *warnings, struct profile *profile)
{
    CLEANUP(reader_deinit) struct reader reader = {.file = cursor_of(file.bytes, file.length)};
    struct file_header file_header;
    TRY(read_header(&reader, &file_header));
    TRY(decoder_init(&reader.decoder, profile));
    TRY_ALLOC(reader.decompressor = ZSTD_createDCtx());
    if (file_header.minor_version > FILE_MINOR_VERSION)
        warnings_add(warnings, "%s: written by a later dwell, and may hold more than this one shows", name);

    while (!reader.decoder.ended) {
        size_t offset = file.length - cursor_left(&reader.file);
        struct chunk_header header;
        const uint8_t *stored;
        const char *fault = take_chunk(&reader, &header, &stored);
        if (fault && !reader.decoder.has_info)
            return error_new("%s at byte %zu, before any samples", fault, offset);
        if (fault) {
            warnings_add(warnings, "%s: %s at byte %zu; using the %zu %s before that", name, fault, offset,
                         profile->trace ? profile->trace->events.count : profile->samples.count,
                         profile->trace ? "events" : "samples");
            return decoder_finish(&reader.decoder);
        }
        TRY(error_wrap(decode_chunk(&reader, &header, stored), "the chunk at byte %zu is not valid", offset));
    }
    if (cursor_left(&reader.file))
        warnings_add(warnings, "%s: ignoring %zu bytes after the end of the profile", name, cursor_left(&reader.file));
    if (!profile->info.complete)
        warnings_add(warnings, "%s: made from a recording that was cut off or damaged", name);
    return decoder_finish(&reader.decoder);
}
