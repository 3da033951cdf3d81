#include "collect/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "base/file.h"

#define MAX_FILE_BYTES (16 * MIB)

/* The same place, where it is not mounted, is an empty folder of sysfs. */
static int open_mounted(void)
{
    AUTO_CLOSE int fd = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    return fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == TRACEFS_MAGIC ? take_descriptor(&fd) : -1;
}

/* Returns 0 or an errno value. With no options given, the owner and mode that other mounts have stay as they are. */
static int mount_detached(int *fd_ret)
{
    AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return errno;
    *fd_ret = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    return *fd_ret < 0 ? errno : 0;
}

static struct error *explain(int code)
{
    if (code == ENODEV)
        return error_new("this kernel has no tracefs; boot one built with CONFIG_FTRACE=y");
    if (code != EPERM && code != EACCES)
        return error_system(code, "cannot mount tracefs");
    if (geteuid() != 0)
        return error_new("tracepoints need root; run dwell with sudo");
    return error_new("tracepoints need CAP_SYS_ADMIN over the whole machine, and a kernel that is not locked down; in "
                     "a container, add --cap-add SYS_ADMIN, or run dwell on the host");
}

struct error *tracefs_open(int *fd_ret)
{
    AUTO_CLOSE int fd = open_mounted();
    int code = fd < 0 ? mount_detached(&fd) : 0;
    if (code)
        return explain(code);
    AUTO_CLOSE int list = openat(fd, "available_events", O_RDONLY | O_CLOEXEC);
    if (list < 0)
        return explain(errno == ENOENT ? EPERM : errno); /* under lockdown, no file is created */
    *fd_ret = take_descriptor(&fd);
    return NULL;
}

struct error *tracefs_read(int fd, const char *path, struct buffer *contents)
{
    buffer_clear(contents);
    AUTO_CLOSE int file = openat(fd, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(errno, "cannot read %s in tracefs", path);
    while (contents->length < MAX_FILE_BYTES) {
        char chunk[16 * KIB];
        ssize_t size = TEMP_FAILURE_RETRY(read(file, chunk, sizeof(chunk)));
        if (size <= 0)
            return size ? error_system(errno, "cannot read %s in tracefs", path) : NULL;
        buffer_append(contents, chunk, (size_t)size);
        TRY_ALLOC(!contents->failed);
    }
    return error_new("%s in tracefs is larger than the limit of %zu bytes", path, MAX_FILE_BYTES);
}

struct error *tracefs_write(int fd, const char *path, const char *text)
{
    AUTO_CLOSE int file = openat(fd, path, O_WRONLY | O_CLOEXEC);
    int code = file < 0 ? errno : file_write_all(file, text, strlen(text));
    return code ? error_system(code, "cannot write %s in tracefs", path) : NULL;
}

static int compare_points(const void *left, const void *right)
{
    const struct tracepoint *a = left, *b = right;
    int order = strcmp(a->system, b->system);
    return order ? order : strcmp(a->name, b->name);
}

struct error *tracepoint_list_read(struct tracepoint_list *list, int root_fd)
{
    list->points.count = 0;
    TRY(tracefs_read(root_fd, "available_events", &list->names));
    for (char *rest = list->names.length ? list->names.bytes : NULL; rest;) {
        char *name = strsep(&rest, "\n");
        const char *system = strsep(&name, ":");
        if (name)
            TRY_ALLOC(VECTOR_PUSH(&list->points, (struct tracepoint){system, name}));
    }
    VECTOR_SORT(&list->points, compare_points);
    return NULL;
}

void tracepoint_list_deinit(struct tracepoint_list *list)
{
    vector_deinit(&list->points);
    buffer_deinit(&list->names);
}

/* An empty glob, as in "sched:", matches all. */
static bool glob_matches(struct text glob, const char *name)
{
    char string[NAME_MAX + 1];
    if (glob.length >= sizeof(string))
        return false;
    memcpy(string, glob.bytes, glob.length);
    string[glob.length] = 0;
    return !glob.length || fnmatch(string, name, 0) == 0;
}

bool tracepoint_matches(const struct tracepoint *point, const char *pattern)
{
    struct text first = {pattern, strcspn(pattern, ":/")};
    if (pattern[first.length])
        return glob_matches(first, point->system) && glob_matches(text_of(pattern + first.length + 1), point->name);
    return strcmp(pattern, "all") == 0 ||
           (first.length && (glob_matches(first, point->system) || glob_matches(first, point->name)));
}

struct tracepoint_path tracepoint_path(const struct tracepoint *point, const char *file)
{
    struct tracepoint_path path;
    snprintf(path.text, sizeof(path.text), "events/%s/%s/%s", point->system, point->name, file);
    return path;
}

struct error *tracepoint_read_id(const struct tracepoint *point, int root_fd, uint32_t *ret)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    TRY(tracefs_read(root_fd, tracepoint_path(point, "id").text, &contents));
    *ret = (uint32_t)strtoul(buffer_string(&contents), NULL, 10);
    return *ret ? NULL : error_new("%s:%s has no id", point->system, point->name);
}

struct error *tracepoint_read_format(const struct tracepoint *point, int root_fd, struct buffer *contents)
{
    return tracefs_read(root_fd, tracepoint_path(point, "format").text, contents);
}
