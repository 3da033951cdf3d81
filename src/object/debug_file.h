/* Finding a binary's separate debug file by build id. debug_lookup.h adds the ways that need the binary itself. */
#pragma once

#include "object/elf_file.h"

#define DEBUG_SYSTEM_DIRECTORY "/usr/lib/debug"

/* Where to look besides /usr/lib/debug. A zeroed one adds nothing. */
struct debug_search {
    const char *const *directories; /* each holds .build-id/ab/cdef….debug */
    size_t directory_count;
    const char *sysroot; /* the root of a copy of the profiled machine's files, or NULL */
};

/* The debug file with this build id, for the caller to close, or NULL. A file with another id is never given. */
struct elf_file *debug_file_find(const struct debug_search *search, const char *build_id);

/* Likewise the binary itself, at its absolute `path` within the sysroot, or on this machine if there is none. */
struct elf_file *debug_file_find_binary(const struct debug_search *search, const char *path, const char *build_id);
