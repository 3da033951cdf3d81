/* A temporary folder of files, for code that searches a tree. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "unit.h"

struct scratch {
    char root[32];
    char path[PATH_MAX];
};

static inline void scratch_init(struct scratch *scratch)
{
    strcpy(scratch->root, "/tmp/dwell-unit-XXXXXX");
    assert_non_null(mkdtemp(scratch->root));
}

static inline int scratch_remove(const char *path, __attribute__((unused)) const struct stat *status,
                                 __attribute__((unused)) int type, __attribute__((unused)) struct FTW *position)
{
    return remove(path);
}

static inline void scratch_deinit(struct scratch *scratch)
{
    nftw(scratch->root, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
}

/* The full path of `name`, valid until the next call. The folders that lead to it are made. */
static inline const char *scratch_path(struct scratch *scratch, const char *name)
{
    snprintf(scratch->path, sizeof(scratch->path), "%s/%s", scratch->root, name);
    for (char *slash = scratch->path + strlen(scratch->root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(scratch->path, 0700);
        *slash = '/';
    }
    return scratch->path;
}

/* Returns the path, as scratch_path() does. */
static inline const char *scratch_write(struct scratch *scratch, const char *name, struct text contents)
{
    AUTO_CLOSE int fd = open(scratch_path(scratch, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    assert_true(fd >= 0);
    assert_int_equal(file_write_all(fd, contents.bytes, contents.length), 0);
    return scratch->path;
}
