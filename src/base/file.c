#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/hash.h"

struct error *file_read(const char *path, size_t limit_bytes, struct buffer *contents)
{
    buffer_clear(contents);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "%s", path);

    for (;;) {
        char chunk[16 * KIB];
        ssize_t size = read(fd, chunk, sizeof(chunk));
        if (size == 0)
            return NULL;
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return error_system(errno, "%s", path);
        if ((size_t)size > limit_bytes - contents->length)
            return error_new("%s: larger than the limit of %zu bytes", path, limit_bytes);
        buffer_append(contents, chunk, (size_t)size);
        TRY_ALLOC(!contents->failed);
    }
}

long long file_read_integer(const char *path, long long fallback)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    CLEANUP(error_free_pointer) struct error *error = file_read(path, 4 * KIB, &contents);
    if (error)
        return fallback;
    char *end;
    long long value = strtoll(buffer_string(&contents), &end, 10);
    return end == buffer_string(&contents) ? fallback : value;
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

int file_look_in_root(int root_fd, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int file_open_handle(int handle)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

uint32_t file_fingerprint(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size, timespec_ns(status.st_ctim)};
    return (uint32_t)hash_bytes(facts, sizeof(facts));
}
