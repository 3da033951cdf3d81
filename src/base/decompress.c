#include "base/decompress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"

/* zlib counts in 32 bits, and the limit on expansion is checked between steps. */
#define MAX_STEP_BYTES (4 * MIB)

struct step {
    struct text compressed; /* a step takes from the front of this */
    char *room;
    size_t room_bytes, produced_bytes;
};

struct decompressor {
    struct stream stream;
    struct error *(*step)(struct decompressor *decompressor, struct step *step);
    bool between_frames; /* both formats may be concatenated, so this is the only place at which the data may end */
    z_stream gzip;
    ZSTD_DCtx *zstd;
};

static struct error *gzip_step(struct decompressor *decompressor, struct step *step)
{
    z_stream *gzip = &decompressor->gzip;
    if (decompressor->between_frames)
        inflateReset(gzip);
    gzip->next_in = (const Bytef *)step->compressed.bytes;
    gzip->avail_in = (uInt)step->compressed.length;
    gzip->next_out = (Bytef *)step->room;
    gzip->avail_out = (uInt)step->room_bytes;

    int status = inflate(gzip, Z_NO_FLUSH);
    TRY_ALLOC(status != Z_MEM_ERROR);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return error_new("damaged gzip data: %s", gzip->msg ? gzip->msg : zError(status));
    step->compressed = (struct text){(const char *)gzip->next_in, gzip->avail_in};
    step->produced_bytes = step->room_bytes - gzip->avail_out;
    decompressor->between_frames = status == Z_STREAM_END;
    return NULL;
}

static struct error *zstd_step(struct decompressor *decompressor, struct step *step)
{
    ZSTD_inBuffer in = {.src = step->compressed.bytes, .size = step->compressed.length};
    ZSTD_outBuffer out = {.dst = step->room, .size = step->room_bytes};
    size_t status = ZSTD_decompressStream(decompressor->zstd, &out, &in);
    if (ZSTD_isError(status))
        return error_new("cannot decompress the zstd data: %s", ZSTD_getErrorName(status));
    step->compressed = text_after(step->compressed, in.pos);
    step->produced_bytes = out.pos;
    decompressor->between_frames = status == 0;
    return NULL;
}

static struct error *check_expansion(const struct stream *stream)
{
    uint64_t compressed_bytes = stream->upstream->produced_bytes - stream_pending(stream->upstream).length;
    if (stream->produced_bytes <= DECOMPRESS_ALLOWANCE_BYTES + DECOMPRESS_MAX_RATIO * compressed_bytes)
        return NULL;
    return error_new("expands to more than %d times its size; if you trust it, decompress it first",
                     DECOMPRESS_MAX_RATIO);
}

static struct error *produce(struct stream *stream, char *room, size_t room_bytes, size_t *produced_ret)
{
    struct decompressor *decompressor = (struct decompressor *)stream;
    TRY(check_expansion(stream));

    struct step step = {.room_bytes = MIN(room_bytes, MAX_STEP_BYTES)};
    step.room = room;
    while (!step.produced_bytes) {
        TRY(stream_fill(stream->upstream, 1));
        step.compressed = stream_pending(stream->upstream);
        size_t offered_bytes = step.compressed.length;
        if (!offered_bytes && decompressor->between_frames)
            break;
        TRY(decompressor->step(decompressor, &step));
        stream_consume(stream->upstream, offered_bytes - step.compressed.length);
        if (!offered_bytes && !step.produced_bytes && !decompressor->between_frames)
            return error_new("the compressed data is cut short");
    }
    *produced_ret = step.produced_bytes;
    return NULL;
}

static void deinit(struct stream *stream)
{
    struct decompressor *decompressor = (struct decompressor *)stream;
    if (decompressor->step == gzip_step)
        inflateEnd(&decompressor->gzip);
    ZSTD_freeDCtx(decompressor->zstd);
}

static const struct stream_type decompressor_type = {sizeof(struct decompressor), produce, deinit};

static bool is_zstd(struct text start)
{
    struct cursor cursor = cursor_of(start.bytes, start.length);
    uint32_t magic = cursor_u32(&cursor);
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

struct error *decompress_if_needed(struct stream **top)
{
    TRY(stream_fill(*top, sizeof(uint32_t)));
    bool gzip = text_starts_with(stream_pending(*top), "\x1f\x8b");
    if (!gzip && !is_zstd(stream_pending(*top)))
        return NULL;

    struct decompressor *decompressor = (struct decompressor *)stream_push(top, &decompressor_type);
    TRY_ALLOC(decompressor);
    if (gzip) {
        const int expect_gzip_header = 16;
        TRY_ALLOC(inflateInit2(&decompressor->gzip, MAX_WBITS + expect_gzip_header) == Z_OK);
        decompressor->step = gzip_step;
    } else {
        decompressor->zstd = ZSTD_createDCtx();
        TRY_ALLOC(decompressor->zstd);
        decompressor->step = zstd_step;
    }
    return NULL;
}
