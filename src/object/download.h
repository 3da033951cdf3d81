/*
 * Files by build id from the servers in DEBUGINFOD_URLS, through libdebuginfod and its cache. A failure costs only its
 * file, and is kept for one message. One thread at a time.
 */
#pragma once

#include "object/download_worker.h"
#include "object/elf_file.h"

/* For all the downloads of a command. Only the time spent waiting for them counts. */
struct download_budget {
    uint64_t limit_ns, spent_ns;
    bool given_up; /* nothing more is asked of the servers */
};

struct download_progress {
    const char *label;
    uint64_t received_bytes, total_bytes; /* the total is 0 while it is unknown */
};

/* The caller sets the first three fields and zeroes the rest. */
struct downloader {
    struct download_budget *budget;
    /* Called as a download begins, then ten times a second and after a signal. False gives up all downloads. */
    bool (*watch)(void *context, const struct download_progress *progress);
    void *context;

    struct download_worker worker;      /* started on first use */
    size_t fetched_count, failed_count; /* a file that no server has is neither */
    struct error *first_failure;
    char *abandoned; /* the label of the download at which `watch` or the time limit gave up, or NULL */
};

void downloader_deinit(struct downloader *downloader);

/* Whether DEBUGINFOD_URLS names a server. */
bool download_has_servers(void);

/* Where libdebuginfod keeps BUILD_ID/debuginfo and the like, for the caller to free. NULL without memory. */
char *download_cache_path(void);

/*
 * A whole ELF file with this build id, for the caller to close, or NULL. `label` is what messages call it. Here and
 * below, `downloader` may be NULL.
 */
struct elf_file *download_elf(struct downloader *downloader, enum download_kind kind, const char *build_id,
                              const char *label);

/* The name of a copy of the source file that this build had at the absolute `path`, for the caller to free, or NULL. */
char *download_source(struct downloader *downloader, const char *build_id, const char *path);
