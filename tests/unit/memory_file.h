/* A file with a path, for code that opens one, which leaves nothing behind. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "unit.h"

/* The bytes of a string literal, NULs included. */
#define LITERAL(string) ((struct text){string, sizeof(string) - 1})

struct memory_file {
    int fd;
    char path[32];
};

static inline struct memory_file memory_file_of(struct text contents)
{
    struct memory_file file = {.fd = memfd_create("test", MFD_CLOEXEC)};
    assert_true(file.fd >= 0);
    assert_int_equal(file_write_all(file.fd, contents.bytes, contents.length), 0);
    snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
    return file;
}

static inline void memory_file_deinit(struct memory_file *file)
{
    close(file->fd);
}
