/*
 * Every way to a binary's debug file: its build id, its .gnu_debuglink, and last its MiniDebugInfo. A lookup has a
 * quick half and a slow one, so that a thread which must not wait can leave the second to another.
 */
#pragma once

#include "object/debug_file.h"

enum {
    DEBUG_CANDIDATE_LIMIT = 4
};

/* It owns its files. A zeroed one may be given to debug_lookup_deinit(). */
struct debug_lookup {
    struct elf_file *proven; /* has the binary's build id, or is NULL; only the quick half writes this */

    struct elf_file *candidates[DEBUG_CANDIDATE_LIMIT]; /* have the linked name and, like the binary, no build id */
    size_t candidate_count;
    uint32_t linked_crc;
    struct elf_file *late; /* what the slow half found */
    char *problem;         /* the first file that should have served and did not, in words; or NULL */
};

/*
 * Reads only headers. `path` is the binary's absolute path. `root_fd` is the root of the process that runs it, which is
 * searched too and never left, or -1; it is not kept.
 */
void debug_lookup_begin(struct debug_lookup *lookup, const struct debug_search *search, struct elf_file *binary,
                        const char *path, int root_fd);

/* The whole lookup for a binary that is not to be had. */
void debug_lookup_by_build_id(struct debug_lookup *lookup, const struct debug_search *search, const char *build_id);

/* Called once. It may read whole files, or decompress. Gives the debug file, which the lookup owns, or NULL. */
struct elf_file *debug_lookup_finish(struct debug_lookup *lookup, struct elf_file *binary);

/* What a finished lookup has found, or NULL. */
static inline struct elf_file *debug_lookup_file(const struct debug_lookup *lookup)
{
    return lookup->proven ? lookup->proven : lookup->late;
}

/* Sets `problem`, unless it is set. */
PRINTF_LIKE(2, 3) void debug_lookup_complain(struct debug_lookup *lookup, const char *format, ...);

void debug_lookup_deinit(struct debug_lookup *lookup);

/* Both halves, for a binary that was opened by its path here. The caller closes the result, which may be NULL. */
struct elf_file *debug_lookup_find(const struct debug_search *search, struct elf_file *binary);
