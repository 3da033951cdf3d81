/* Finding the very file that some recording was made of, code and all. Another build is never given. */
#pragma once

#include "base/buffer.h"
#include "object/debug_file.h"

struct wanted_binary {
    const char *path, *build_id;
    uint32_t fingerprint; /* from file_fingerprint(), for a file without a build id; or 0 */
    bool any_machine;     /* otherwise its code must be x86-64 or arm64 */
};

/*
 * Looks at its path, in the search's places, in perf's cache and last at debuginfod's servers. The caller closes the
 * result. If it is NULL, the empty `problem` gets why, and what would help. `modified_unix_ns_ret` may be NULL.
 */
struct elf_file *binary_search(const struct debug_search *search, const struct wanted_binary *wanted,
                               struct buffer *problem, uint64_t *modified_unix_ns_ret);

/* Where `perf record` keeps its copy of a build's "elf", "debug", "vdso" or "kallsyms". It need not exist. */
bool perf_cache_path(const char *build_id, const char *name, char ret[PATH_MAX]);
