/* A source file, at a path that untrusted debug information gives. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum {
    SOURCE_FILE_LIMIT_BYTES = 32 * MIB,
    SOURCE_FILE_LIMIT_LINES = 1000000,
    SOURCE_TOTAL_LIMIT_BYTES = 256 * MIB,
};

struct downloader;

/* A zeroed one reads each file at its own path. */
struct source_search {
    const char *const *mappings; /* "OLD=NEW", where OLD is whole leading parts of a path; tried first, in order */
    size_t mapping_count;
    const char *sysroot;           /* or NULL */
    struct downloader *downloader; /* asked last, or NULL */
    const char *build_id;          /* for the downloader */
};

struct source_file {
    const char *path;        /* as the debug information has it */
    struct buffer found;     /* where it was read */
    struct buffer problem;   /* why it was not read, naming where it was looked for; empty if it was */
    bool is_newer, is_short; /* than the code that was made from it, so its lines may be others */

    uint64_t modified_unix_ns; /* 0 for a download, which belongs to its build whatever its date */
    struct buffer contents;
    VECTOR(uint32_t) line_starts;
};

/* A file that cannot be read is no error. `path` must outlive it. Its size counts towards `*total_bytes`. */
MUST_CHECK struct error *source_file_create(const char *path, const struct source_search *search, uint64_t *total_bytes,
                                            struct source_file **ret);
void source_file_destroy(struct source_file *file);
DEFINE_CLEANUP(struct source_file, source_file_destroy)

/* Checks the file against code that has this line, and that existed at this time. Either may be 0. */
void source_file_expect(struct source_file *file, uint32_t line, uint64_t built_by_unix_ns);

/* A line, counted from 1, without its end. False if `file` is NULL, was not read, or has no such line. */
bool source_file_line(const struct source_file *file, uint32_t line, struct text *ret);
