#include "collect/hook_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/temporary_file.h"

#define FILE_PREFIX "libdwell-hook-"
#define UNUSED_SECONDS ((time_t)90 * 24 * 3600)

extern const unsigned char hook_library_bytes[], hook_placeholder_bytes[];
extern const size_t hook_library_size, hook_placeholder_size;

/*
 * What glibc's loader may put for ${PLATFORM} in a path. That gives a 32-bit program a library that it can load, and
 * musl's loader, which expands nothing, finds no file and says nothing.
 */
static const struct {
    const char *name;
    const unsigned char *bytes;
    const size_t *size;
} platforms[] = {
#ifdef __aarch64__
    {"aarch64", hook_library_bytes, &hook_library_size},
#else
    {"x86_64", hook_library_bytes, &hook_library_size},       {"haswell", hook_library_bytes, &hook_library_size},
    {"xeon_phi", hook_library_bytes, &hook_library_size},     {"i686", hook_placeholder_bytes, &hook_placeholder_size},
    {"i586", hook_placeholder_bytes, &hook_placeholder_size},
#endif
};

static bool is_safe_folder(const char *path, bool may_be_shared)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || (status.st_uid != 0 && status.st_uid != geteuid()))
        return false;
    return !(status.st_mode & (S_IWGRP | S_IWOTH)) || (may_be_shared && status.st_mode & S_ISVTX);
}

/* `path` has no links in it. */
static bool is_safe_path(char *path)
{
    bool is_safe = is_safe_folder(path, true);
    for (char *slash = strchr(path + 1, '/'); slash && is_safe; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        is_safe = is_safe_folder(path, true);
        *slash = '/';
    }
    return is_safe;
}

static struct error *make_folder(const char *parent, const char *name, struct buffer *folder)
{
    AUTO_FREE char *real = realpath(parent, NULL);
    struct statvfs mount;
    if (!real || statvfs(real, &mount) != 0)
        return error_system(errno, "%s", parent);
    if (mount.f_flag & ST_NOEXEC)
        return error_new("%s is mounted noexec", parent);
    if (strpbrk(real, " :$"))
        return error_new("%s cannot be written in LD_PRELOAD", real);
    if (!is_safe_path(real))
        return error_new("another user can change %s", real);

    buffer_printf(folder, "%s/%s", real, name);
    TRY_ALLOC(!folder->failed);
    const char *path = buffer_string(folder);
    if (mkdir(path, 0755) != 0 && errno != EEXIST)
        return error_system(errno, "%s", path);
    if (!is_safe_folder(path, false))
        return error_new("another user can change %s", path);
    /* Whatever the umask: the command may change its user. */
    return geteuid() == 0 && chmod(path, 0755) != 0 ? error_system(errno, "%s", path) : NULL;
}

static bool has_contents(const char *path, const void *bytes, size_t size)
{
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_mode != (S_IFREG | 0444) || status.st_uid != geteuid())
        return false;
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    struct error *error = file_read(path, size, &contents);
    bool is_same = !error && contents.length == size && memcmp(buffer_string(&contents), bytes, size) == 0;
    error_free(error);
    return is_same;
}

static struct error *provide_file(const char *path, const void *bytes, size_t size)
{
    if (has_contents(path, bytes, size)) {
        utimensat(AT_FDCWD, path, NULL, 0); /* for what clears out old files */
        return NULL;
    }
    CLEANUP(temporary_file_deinit) struct temporary_file file = {0};
    AUTO_CLOSE int fd = -1;
    int cause = temporary_file_create(&file, path, &fd);
    if (!cause)
        cause = file_write_all(fd, bytes, size);
    if (!cause)
        cause = fchmod(fd, 0444) == 0 ? temporary_file_rename(&file, path) : errno;
    return cause ? error_system(cause, "%s", path) : NULL;
}

/*
 * Those of other versions. A daemon that has outlived its recording still names one to its children, whose loader
 * would warn if it had gone; but their reading it counts as use.
 */
static void remove_unused_files(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    time_t limit = time(NULL) - UNUSED_SECONDS;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (string_starts_with(entry->d_name, FILE_PREFIX) &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_mtime < limit &&
            status.st_atime < limit)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

static struct error *provide_in(const char *parent, const char *name, struct buffer *assignment)
{
    CLEANUP(buffer_deinit) struct buffer stem = {0};
    TRY(make_folder(parent, name, &stem));
    remove_unused_files(buffer_string(&stem));
    buffer_printf(&stem, "/" FILE_PREFIX "%016" PRIx64, hash_bytes(hook_library_bytes, hook_library_size));
    TRY_ALLOC(!stem.failed);
    for (size_t i = 0; i < ARRAY_SIZE(platforms); i++) {
        CLEANUP(buffer_deinit) struct buffer path = {0};
        buffer_printf(&path, "%s-%s.so", buffer_string(&stem), platforms[i].name);
        TRY_ALLOC(!path.failed);
        TRY(provide_file(buffer_string(&path), platforms[i].bytes, *platforms[i].size));
    }
    const char *inherited = getenv("LD_PRELOAD");
    buffer_printf(assignment, "LD_PRELOAD=%s-${PLATFORM}.so", buffer_string(&stem));
    if (inherited && *inherited)
        buffer_printf(assignment, ":%s", inherited);
    return assignment->failed ? error_no_memory() : NULL;
}

/* Shared folders come last: they are cleared out, after which another user could supply the file. */
struct error *hook_file_provide(struct buffer *assignment)
{
    char own_name[32], home_cache[PATH_MAX];
    snprintf(own_name, sizeof(own_name), "dwell-%u", geteuid());
    const char *home = getenv("HOME"), *cache = getenv("XDG_CACHE_HOME");
    if (home && !(cache && *cache) && snprintf(home_cache, sizeof(home_cache), "%s/.cache", home) < PATH_MAX)
        cache = home_cache;
    const char *places[][2] = {
        {geteuid() == 0 ? "/var/cache" : cache, "dwell"},
        {"/var/tmp", own_name},
        {"/tmp", own_name},
        {"/dev/shm", own_name},
    };

    CLEANUP(buffer_deinit) struct buffer reasons = {0};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (!places[i][0])
            continue;
        struct error *error = provide_in(places[i][0], places[i][1], assignment);
        if (!error)
            return NULL;
        buffer_printf(&reasons, "%s%s", reasons.length ? "; " : "", error->message);
        error_free(error);
    }
    return error_new("there is nowhere to put the allocation hook: %s", buffer_string(&reasons));
}
