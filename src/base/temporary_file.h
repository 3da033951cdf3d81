/* A file that is written beside its destination, and takes that name in one step. */
#pragma once

#include "base/compiler.h"

/* Zeroed, it is no file. The functions return 0 or an errno value. */
struct temporary_file {
    char *path; /* NULL once it has been renamed */
};

/* Creates DESTINATION.XXXXXX, for its owner alone. The descriptor is the caller's. */
MUST_CHECK int temporary_file_create(struct temporary_file *file, const char *destination, int *fd_ret);

/* Replaces `path`, which must be on the same file system. */
MUST_CHECK int temporary_file_rename(struct temporary_file *file, const char *path);

/* Removes the file unless it has been renamed. */
void temporary_file_deinit(struct temporary_file *file);
