#include "runtime/jit/growing_file.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"

/* Reading more at once would keep the recorder from its rings for too long. */
#define GROWTH_LIMIT_BYTES (256 * MIB)

void growing_file_deinit(struct growing_file *file)
{
    close_descriptor(&file->fd);
    free(file->path);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static const char *find_fault(struct jit_writer *writer, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? "is a symbolic link" : "is not a regular file";
    return jit_writer_may_own(writer, status) ? NULL : "belongs to another user";
}

/* Whether the path has come to lead to a file that is not the one being read. One that is removed is read on. */
static bool open_if_new(struct growing_file *file, struct jit_writer *writer)
{
    AUTO_CLOSE int folder = jit_writer_open_parent(writer, file->path);
    AUTO_CLOSE int handle =
        folder < 0 ? -1 : openat(folder, path_base_name(file->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) || (file->fd >= 0 && is_same_file(&status, &file->status)))
        return false;
    const char *fault = find_fault(writer, &status);
    int fd = fault ? -1 : file_open_handle(handle);
    file->problem = fault || fd >= 0 ? fault : "may not be read by this user";
    if (fd < 0)
        return false;
    close_descriptor(&file->fd);
    file->fd = fd;
    return true;
}

static size_t read_tail(const struct growing_file *file, char into[GROWING_TAIL_BYTES])
{
    size_t size = MIN(file->offset, (uint64_t)GROWING_TAIL_BYTES);
    memset(into, 0, GROWING_TAIL_BYTES);
    return pread(file->fd, into, size, (off_t)(file->offset - size)) == (ssize_t)size ? size : 0;
}

static bool was_written_again(const struct growing_file *file)
{
    char tail[GROWING_TAIL_BYTES];
    return file->offset && (!read_tail(file, tail) || memcmp(tail, file->tail, sizeof(tail)) != 0);
}

static void skip_rest(struct growing_file *file, const char *problem)
{
    file->problem = problem;
    file->offset = (uint64_t)file->status.st_size;
    read_tail(file, file->tail);
}

/* A file's time is that of the kernel's last tick, which a busy virtual machine may be late with. */
static uint64_t time_error_ns(const struct stat *status)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return status->st_mtim.tv_nsec ? 2 * timespec_ns(tick) : 2 * SECOND_NS;
}

struct growth growing_file_look(struct growing_file *file, struct jit_writer *writer)
{
    struct growth growth = {.when.first_ns = file->looked_ns, .previous_ns = file->grown_ns};
    file->looked_ns = jit_writer_now_ns(writer);
    growth.is_new = open_if_new(file, writer);
    if (file->fd < 0 || fstat(file->fd, &file->status))
        return growth;
    growth.is_new = growth.is_new || was_written_again(file);
    if (growth.is_new) {
        file->offset = 0;
        file->problem = NULL;
    }

    uint64_t size = (uint64_t)file->status.st_size;
    if (size <= file->offset)
        return growth;
    if (!file->offset && jit_writer_is_newer_than(writer, &file->status)) {
        skip_rest(file, "is older than the process");
        return growth;
    }
    if (size - file->offset > GROWTH_LIMIT_BYTES || file->is_abandoned) {
        file->is_abandoned = true;
        skip_rest(file, "has more than 256 MiB to read");
        return growth;
    }
    file->problem = NULL;
    growth.bytes = size - file->offset;
    growth.when.last_ns = jit_writer_now_ns(writer);
    uint64_t modified_ns = jit_writer_modified_ns(writer, &file->status);
    uint64_t written_ns = modified_ns + time_error_ns(&file->status);
    if (written_ns >= growth.when.first_ns)
        growth.when.last_ns = MIN(growth.when.last_ns, written_ns);
    file->grown_ns = growth.last_write_ns = MAX(growth.when.first_ns, modified_ns);
    return growth;
}

struct text growing_file_read(struct growing_file *file, char *into, size_t size)
{
    uint64_t end = (uint64_t)file->status.st_size;
    ssize_t got = file->offset < end ? pread(file->fd, into, MIN(size, end - file->offset), (off_t)file->offset) : 0;
    if (got <= 0)
        return (struct text){into, 0};
    file->offset += (uint64_t)got;
    read_tail(file, file->tail);
    return (struct text){into, (size_t)got};
}

void growing_file_remove(const struct growing_file *file, const struct jit_writer *writer)
{
    AUTO_CLOSE int folder = file->fd < 0 ? -1 : jit_writer_open_parent(writer, file->path);
    const char *name = path_base_name(file->path);
    struct stat status;
    if (folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_same_file(&status, &file->status) && jit_writer_made(writer, &status))
        unlinkat(folder, name, 0);
}
