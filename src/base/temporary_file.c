#include "base/temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"

#define SUFFIX ".XXXXXX"

int temporary_file_create(struct temporary_file *file, const char *destination, int *fd_ret)
{
    /* A name of the greatest length leaves no room for the suffix. */
    const char *base_name = path_base_name(destination);
    size_t length = (size_t)(base_name - destination) + strnlen(base_name, NAME_MAX - strlen(SUFFIX));
    char *name;
    if (asprintf(&name, "%.*s" SUFFIX, (int)length, destination) < 0)
        return ENOMEM;
    AUTO_FREE char *path = name;
    *fd_ret = mkostemp(path, O_CLOEXEC);
    if (*fd_ret < 0)
        return errno;
    file->path = TAKE(path);
    return 0;
}

int temporary_file_rename(struct temporary_file *file, const char *path)
{
    if (rename(file->path, path) != 0)
        return errno;
    free(TAKE(file->path));
    return 0;
}

void temporary_file_deinit(struct temporary_file *file)
{
    if (file->path)
        unlink(file->path);
    free(TAKE(file->path));
}
