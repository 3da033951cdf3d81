/* The kernel's tracing file system, and the tracepoints that it lists. Nothing here changes what others see mounted. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/*
 * A descriptor of its root, for the caller to close. Where it is not mounted, this is a mount that is attached
 * nowhere, so that no other process sees it and it ends with the descriptor. An error names the fix.
 */
MUST_CHECK struct error *tracefs_open(int *fd_ret);

/* Replaces the buffer's contents with those of a file below the folder `fd`. */
MUST_CHECK struct error *tracefs_read(int fd, const char *path, struct buffer *contents);

/* Writes without truncating, which for the files that hold lists means adding to them. */
MUST_CHECK struct error *tracefs_write(int fd, const char *path, const char *text);

struct tracepoint {
    const char *system, *name;
};

/* Zeroed, it is empty. */
struct tracepoint_list {
    VECTOR(struct tracepoint) points; /* by system, then by name */
    struct buffer names;
};

/* All that this kernel has. */
MUST_CHECK struct error *tracepoint_list_read(struct tracepoint_list *list, int root_fd);
void tracepoint_list_deinit(struct tracepoint_list *list);

/* As trace-cmd has it: SYSTEM:EVENT or SYSTEM/EVENT, either one alone, or "all". Both parts may be globs. */
bool tracepoint_matches(const struct tracepoint *point, const char *pattern);

struct tracepoint_path {
    char text[512];
};

/* Of one of its files, such as "filter", from the root or from an instance. */
struct tracepoint_path tracepoint_path(const struct tracepoint *point, const char *file);

/* The `config` of a perf event of the type PERF_TYPE_TRACEPOINT. */
MUST_CHECK struct error *tracepoint_read_id(const struct tracepoint *point, int root_fd, uint32_t *ret);

/* The description that trace_type_init() takes. */
MUST_CHECK struct error *tracepoint_read_format(const struct tracepoint *point, int root_fd, struct buffer *contents);
