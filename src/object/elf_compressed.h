/* The contents of a compressed section: a header, then zlib or zstd. */
#pragma once

#include <elf.h>

#include "base/cursor.h"

/* A section may expand to 1 MiB, or to this many times its stored size, but never past the limit. */
#define ELF_EXPANSION_RATIO_LIMIT 256
#define ELF_EXPANDED_LIMIT_BYTES (2048 * MIB)

/* All the sections of a file together may expand to so much, and so much more for each byte of the file. */
#define ELF_FILE_EXPANSION_BYTES (16 * MIB)
#define ELF_FILE_EXPANSION_RATIO 64

/* `is_gnu` is for the older header of a .zdebug section. */
Elf64_Chdr elf_compressed_header(struct cursor *stored, bool is_gnu);

/*
 * The expanded bytes, for the caller to free, which are taken from the allowance. NULL if they are damaged, past the
 * limits, or too large for memory.
 */
uint8_t *elf_compressed_expand(struct cursor stored, bool is_gnu, size_t *allowance_bytes, size_t *size_ret);
