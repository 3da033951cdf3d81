/* The compressed blocks of version 7: two sizes, then zlib or zstd data. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

struct dat_unpacker {
    struct libdeflate_decompressor *zlib; /* one of these two at most */
    struct ZSTD_DCtx_s *zstd;
    uint64_t allowance_bytes; /* what all blocks to come may expand to */
};

/* `algorithm` is as the file names it. The unpacker must be deinitialised even on failure. */
MUST_CHECK struct error *dat_unpacker_init(struct dat_unpacker *unpacker, struct text algorithm, size_t file_bytes);
void dat_unpacker_deinit(struct dat_unpacker *unpacker);

/* Takes a block, and replaces what is in `into`. The cursor fails if the block is cut short or damaged. */
MUST_CHECK struct error *dat_unpack(struct dat_unpacker *unpacker, struct cursor *cursor, struct buffer *into);
