/* Finding a binary's separate debug file by build id. debug_lookup.h adds the ways that need the binary itself. */
#pragma once

#include <limits.h>

#include "base/text.h"
#include "object/elf_file.h"

#define DEBUG_SYSTEM_DIRECTORY "/usr/lib/debug"

struct downloader;

/* Where to look besides /usr/lib/debug. A zeroed one adds nothing. */
struct debug_search {
    const char *const *directories; /* each holds .build-id/ab/cdef….debug */
    size_t directory_count;
    const char *sysroot;           /* the root of a copy of the profiled machine's files, or NULL */
    const char *download_cache;    /* debuginfod's, which holds abcdef…/debuginfo, or NULL */
    struct downloader *downloader; /* for debug_file_obtain() alone, or NULL */
    bool skips_lines;              /* only the names of physical frames will be shown, so DWARF is not read */
};

/* What .gnu_debugaltlink says of the file into which dwz has moved shared DWARF. */
struct shared_link {
    struct text name;
    char build_id[129];
};

/* The debug file with this build id, for the caller to close, or NULL. A file with another id is never given. */
struct elf_file *debug_file_find(const struct debug_search *search, const char *build_id);

/* Likewise, but last it asks the search's downloader, and so may wait. `label` is what messages call the file. */
struct elf_file *debug_file_obtain(const struct debug_search *search, const char *build_id, const char *label);

/* As debug_file_find(), and writes the path of any file that was in the right place but would not do. */
struct elf_file *debug_file_seek(const struct debug_search *search, const char *build_id, char refused[PATH_MAX]);

/* Likewise the binary itself, at its absolute `path` within the sysroot, or on this machine if there is none. */
struct elf_file *debug_file_find_binary(const struct debug_search *search, const char *path, const char *build_id);

/* Likewise the whole file of this name, such as "debuginfo", in debuginfod's cache. */
struct elf_file *debug_file_find_cached(const char *cache, const char *build_id, const char *name);

/* Likewise the file at `path`. */
struct elf_file *debug_file_open_matching(const char *path, const char *build_id);

/* Build ids also come from profiles, and must not lead out of a directory. */
bool debug_is_build_id(const char *text);

/* False if the file has no such link. */
bool debug_file_shared_link(struct elf_file *file, struct shared_link *ret);
