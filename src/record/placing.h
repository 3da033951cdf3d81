/* Turning the file offsets of a BINARY_UNPLACED into ELF addresses, which takes the file's program headers. */
#pragma once

#include "object/elf_file.h"
#include "profile/profile.h"

/*
 * What to add to the binary's offsets. One of the files may be NULL. False if they do not tell for certain: a debug
 * file has its segments' addresses and sizes but not their offsets, so it serves only if one was mapped whole.
 */
bool placing_find_bias(const struct profile_binary *binary, const struct elf_file *file,
                       const struct elf_file *debug_file, uint64_t *ret);
