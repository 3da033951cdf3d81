/*
 * gzip, zstd and xz, as streams. Data may expand to the allowance, plus the ratio times its own size; more is an error.
 * Data that is cut short or cannot be decoded ends the stream, with the cause in its `damage`.
 */
#pragma once

#include "base/stream.h"

#define DECOMPRESS_ALLOWANCE_BYTES (256 * MIB)
#define DECOMPRESS_MAX_RATIO 500

/* If `*top` begins with compressed data, pushes the stream that decompresses it. */
MUST_CHECK struct error *decompress_if_needed(struct stream **top);
