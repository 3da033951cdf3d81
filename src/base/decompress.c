#include "base/decompress.h"

#define ZLIB_CONST
#include <inttypes.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"

/* zlib counts in 32 bits, and the limit on expansion is checked between steps. */
#define MAX_STEP_BYTES (4 * MIB)
#define MAX_WINDOW_BYTES (128 * MIB) /* zstd's own limit, and twice what xz -9 needs */

#define GZIP_MAGIC "\x1f\x8b"
#define XZ_MAGIC "\3757zXZ"

struct step {
    struct text compressed; /* a step takes from the front of this; it is empty only at the end */
    char *room;
    size_t room_bytes, produced_bytes;
    const char *fault; /* what is wrong with the data, or NULL */
};

struct decompressor {
    struct stream stream;
    const char *name;
    struct error *(*step)(struct decompressor *decompressor, struct step *step);
    bool between_frames; /* every format may be concatenated, so this is the only place at which the data may end */
    z_stream gzip;
    ZSTD_DCtx *zstd;
    lzma_stream xz;
};

static struct error *window_error(const struct decompressor *decompressor)
{
    return error_new("the %s data needs a window above the limit of %zu MiB; decompress it first", decompressor->name,
                     MAX_WINDOW_BYTES / MIB);
}

static struct error *gzip_step(struct decompressor *decompressor, struct step *step)
{
    z_stream *gzip = &decompressor->gzip;
    if (decompressor->between_frames) {
        /* Writers of whole blocks pad with zeroes, which gzip itself ignores. */
        while (step->compressed.length && !step->compressed.bytes[0])
            step->compressed = text_after(step->compressed, 1);
        if (!step->compressed.length)
            return NULL;
        inflateReset(gzip);
    }
    gzip->next_in = (const Bytef *)step->compressed.bytes;
    gzip->avail_in = (uInt)step->compressed.length;
    gzip->next_out = (Bytef *)step->room;
    gzip->avail_out = (uInt)step->room_bytes;

    int status = inflate(gzip, Z_NO_FLUSH);
    TRY_ALLOC(status != Z_MEM_ERROR);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        step->fault = gzip->msg ? gzip->msg : zError(status);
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
    TRY_ALLOC(ZSTD_getErrorCode(status) != ZSTD_error_memory_allocation);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return window_error(decompressor);
    if (ZSTD_isError(status))
        step->fault = ZSTD_getErrorName(status);
    step->compressed = text_after(step->compressed, in.pos);
    step->produced_bytes = out.pos;
    decompressor->between_frames = status == 0;
    return NULL;
}

static struct error *xz_step(struct decompressor *decompressor, struct step *step)
{
    lzma_stream *xz = &decompressor->xz;
    xz->next_in = (const uint8_t *)step->compressed.bytes;
    xz->avail_in = step->compressed.length;
    xz->next_out = (uint8_t *)step->room;
    xz->avail_out = step->room_bytes;

    lzma_ret status = lzma_code(xz, step->compressed.length ? LZMA_RUN : LZMA_FINISH);
    TRY_ALLOC(status != LZMA_MEM_ERROR);
    if (status == LZMA_MEMLIMIT_ERROR)
        return window_error(decompressor);
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR)
        step->fault = status == LZMA_OPTIONS_ERROR ? "unknown options" : "corrupt data";
    step->compressed = (struct text){(const char *)xz->next_in, xz->avail_in};
    step->produced_bytes = step->room_bytes - xz->avail_out;
    decompressor->between_frames = status == LZMA_STREAM_END;
    return NULL;
}

static struct error *check_expansion(const struct stream *stream)
{
    /* Against the file itself, or two layers would multiply the limit. */
    const struct stream *file = stream;
    while (file->upstream)
        file = file->upstream;
    if (stream->produced_bytes <= DECOMPRESS_ALLOWANCE_BYTES + DECOMPRESS_MAX_RATIO * stream_offset(file))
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
    while (!step.produced_bytes && !stream->damage) {
        TRY(stream_fill(stream->upstream, 1));
        step.compressed = stream_pending(stream->upstream);
        size_t offered_bytes = step.compressed.length;
        if (!offered_bytes && decompressor->between_frames)
            break;
        TRY(decompressor->step(decompressor, &step));
        stream_consume(stream->upstream, offered_bytes - step.compressed.length);
        if (step.fault)
            stream->damage = error_new("the %s data is damaged, as found at offset %" PRIu64 " (%s)",
                                       decompressor->name, stream_offset(stream->upstream), step.fault);
        else if (!offered_bytes && !step.produced_bytes && !decompressor->between_frames)
            stream->damage = error_new("the %s data is cut short at offset %" PRIu64, decompressor->name,
                                       stream_offset(stream->upstream));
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
    lzma_end(&decompressor->xz);
}

static const struct stream_type decompressor_type = {
    .size_bytes = sizeof(struct decompressor), .produce = produce, .deinit = deinit};

static bool is_zstd(struct text start)
{
    struct cursor cursor = cursor_of(start.bytes, start.length);
    uint32_t magic = cursor_u32(&cursor);
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

struct error *decompress_if_needed(struct stream **top)
{
    TRY(stream_fill(*top, strlen(XZ_MAGIC)));
    bool gzip = text_starts_with(stream_pending(*top), GZIP_MAGIC);
    bool xz = text_starts_with(stream_pending(*top), XZ_MAGIC);
    if (!gzip && !xz && !is_zstd(stream_pending(*top)))
        return NULL;

    struct decompressor *decompressor = (struct decompressor *)stream_push(top, &decompressor_type);
    TRY_ALLOC(decompressor);
    if (gzip) {
        const int expect_gzip_header = 16;
        TRY_ALLOC(inflateInit2(&decompressor->gzip, MAX_WBITS + expect_gzip_header) == Z_OK);
        decompressor->name = "gzip";
        decompressor->step = gzip_step;
    } else if (xz) {
        const size_t memory_bytes = MAX_WINDOW_BYTES + MIB; /* the decoder's own tables count too */
        TRY_ALLOC(lzma_stream_decoder(&decompressor->xz, memory_bytes, LZMA_CONCATENATED) == LZMA_OK);
        decompressor->name = "xz";
        decompressor->step = xz_step;
    } else {
        decompressor->zstd = ZSTD_createDCtx();
        TRY_ALLOC(decompressor->zstd);
        decompressor->name = "zstd";
        decompressor->step = zstd_step;
    }
    return NULL;
}
