#include "process/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/file.h"

static bool has_identity(int fd, const struct stat *status, const struct file_identity *identity)
{
    if (!S_ISREG(status->st_mode) || status->st_ino != identity->inode)
        return false;
    /* These two give stat() another device than the one that a mapping shows. */
    struct statfs system;
    return status->st_dev == identity->device ||
           (fstatfs(fd, &system) == 0 &&
            (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC));
}

/* Whether a file with the right inode number has been rewritten, or is a new one that took the number over. */
static bool is_newer(int fd, const struct stat *status, const struct mapped_file_clues *clues)
{
    uint64_t written_ns = MIN(timespec_ns(status->st_mtim), timespec_ns(status->st_ctim));
    if (clues->mapped_unix_ns && written_ns > clues->mapped_unix_ns)
        return true;
    long generation = 0;
    uint32_t expected = (uint32_t)clues->mapping->identity.generation;
    return expected && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 && (uint32_t)generation != expected;
}

/* Takes over an O_PATH descriptor. Looking before opening keeps dwell away from devices and FIFOs. */
static int open_checked(int path_fd, const struct mapped_file_clues *clues, bool still_mapped)
{
    AUTO_CLOSE int looked_at = path_fd;
    struct stat status;
    if (looked_at < 0 || fstat(looked_at, &status) || !has_identity(looked_at, &status, &clues->mapping->identity))
        return -1;
    AUTO_CLOSE int fd = file_open_handle(looked_at);
    return fd < 0 || (!still_mapped && is_newer(fd, &status, clues)) ? -1 : take_descriptor(&fd);
}

static int look_in(const char *folder, const char *name)
{
    char path[2 * PROC_PATH_BYTES];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return open(path, O_PATH | O_CLOEXEC);
}

static int open_in_root(const char *folder, const struct mapped_file_clues *clues)
{
    AUTO_CLOSE int root = look_in(folder, "root");
    return open_checked(file_look_in_root(root, clues->mapping->path), clues, false);
}

static int open_through_process(const struct mapped_file_clues *clues)
{
    char folder[PROC_PATH_BYTES], link[PROC_PATH_BYTES];
    if (!proc_live_folder(clues->pid, folder))
        return -1;
    snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, clues->mapping->start, clues->mapping->end);
    int fd = open_checked(look_in(folder, link), clues, true); /* this needs privileges */
    if (fd < 0)
        fd = open_checked(look_in(folder, "exe"), clues, true);
    return fd < 0 ? open_in_root(folder, clues) : fd;
}

int mapped_file_open(const struct mapped_file_clues *clues)
{
    int fd = open_through_process(clues);
    if (fd < 0)
        fd = open_checked(open(clues->mapping->path, O_PATH | O_CLOEXEC), clues, false);

    /* A brief process in a container may be gone, while its parent still has the same root. */
    char folder[PROC_PATH_BYTES];
    if (fd < 0 && clues->parent_pid && proc_live_folder(clues->parent_pid, folder))
        fd = open_in_root(folder, clues);
    return fd;
}

/* In another mount namespace the same directory is another mount, and may have other files beneath it. */
static bool is_own_root(int fd)
{
    struct statx own, other;
    return statx(AT_FDCWD, "/", AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &own) == 0 &&
           statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &other) == 0 &&
           own.stx_mnt_id == other.stx_mnt_id && own.stx_ino == other.stx_ino;
}

static int open_root_of(uint32_t pid)
{
    char folder[PROC_PATH_BYTES];
    return pid && proc_live_folder(pid, folder) ? look_in(folder, "root") : -1;
}

int mapped_file_open_root(const struct mapped_file_clues *clues)
{
    AUTO_CLOSE int root = open_root_of(clues->pid);
    if (root < 0)
        root = open_root_of(clues->parent_pid);
    return root < 0 || is_own_root(root) ? -1 : take_descriptor(&root);
}
