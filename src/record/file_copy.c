#include "record/file_copy.h"

#include "base/clock.h"

#define FRESH_NS (3600 * SECOND_NS)

struct file_copy *file_copy_if_fresh(int *fd, size_t limit_bytes)
{
    struct stat status;
    if (fstat(*fd, &status) || (size_t)status.st_size > limit_bytes ||
        timespec_ns(status.st_mtim) + FRESH_NS < clock_now_ns(CLOCK_REALTIME))
        return NULL;
    AUTO_FREE struct file_copy *copy = malloc(sizeof(*copy) + (size_t)status.st_size);
    if (!copy)
        return NULL;
    *copy = (struct file_copy){.fd = *fd, .status = status, .size = (size_t)status.st_size};
    if (pread(*fd, copy->bytes, copy->size, 0) != status.st_size || file_copy_is_outdated(copy))
        return NULL;
    take_descriptor(fd);
    return TAKE(copy);
}

void file_copy_destroy(struct file_copy *copy)
{
    close(copy->fd);
    free(copy);
}

bool file_copy_is_outdated(const struct file_copy *copy)
{
    struct stat status;
    return fstat(copy->fd, &status) || status.st_size != copy->status.st_size ||
           timespec_ns(status.st_ctim) != timespec_ns(copy->status.st_ctim);
}
