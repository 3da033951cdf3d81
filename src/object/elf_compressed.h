/* The contents of a section with SHF_COMPRESSED: a header, then zlib or zstd. */
#pragma once

#include "base/cursor.h"

/* A section may expand to 1 MiB, or to this many times its stored size, but never past the limit. */
#define ELF_EXPANSION_RATIO_LIMIT 256
#define ELF_EXPANDED_LIMIT_BYTES (2048 * MIB)

/* The expanded bytes, for the caller to free. NULL if they are damaged, past the limits, or too large for memory. */
uint8_t *elf_compressed_expand(struct cursor stored, size_t *size_ret);
