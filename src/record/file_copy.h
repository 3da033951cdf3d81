/*
 * A binary read into memory. A program that has just been built or copied is apt to be written over as soon as it
 * exits, which a mapping would show before the last samples had their names.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct file_copy {
    int fd;
    struct stat status; /* when it was read */
    size_t size;
    _Alignas(16) uint8_t bytes[];
};

/* NULL, unless the file was written lately, is within the limit and could be read. Then it takes over `*fd`. */
struct file_copy *file_copy_if_fresh(int *fd, size_t limit_bytes);
void file_copy_destroy(struct file_copy *copy);
DEFINE_CLEANUP(struct file_copy, file_copy_destroy)

/* Whether the file may have been written to since. */
bool file_copy_is_outdated(const struct file_copy *copy);
