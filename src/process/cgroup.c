#include "process/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    DEPTH_LIMIT = 64
};

DEFINE_CLEANUP(DIR, closedir)
DEFINE_CLEANUP(FILE, fclose)

static struct error *add_own_threads(int folder_fd, struct id_list *list)
{
    AUTO_CLOSE int fd = openat(folder_fd, "cgroup.threads", O_RDONLY | O_CLOEXEC);
    CLEANUP(fclose_pointer) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return NULL;
    take_descriptor(&fd);
    for (char line[32]; fgets(line, sizeof(line), file);) {
        uint32_t tid = (uint32_t)strtoul(line, NULL, 10); /* 0 outside dwell's PID namespace */
        TRY_ALLOC(!tid || VECTOR_PUSH(&list->ids, tid));
    }
    return NULL;
}

/* A cgroup can be removed at any moment, and then has no threads. NOLINTNEXTLINE(misc-no-recursion) */
static struct error *add_tree(int parent_fd, const char *name, int depth, struct id_list *list)
{
    AUTO_CLOSE int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedir_pointer) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return NULL;
    TRY(add_own_threads(take_descriptor(&fd), list));
    for (const struct dirent *entry; depth < DEPTH_LIMIT && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(add_tree(dirfd(folder), entry->d_name, depth + 1, list));
    return NULL;
}

struct error *cgroup_list_threads(int fd, struct id_list *list)
{
    TRY(add_tree(fd, ".", 0, list));
    id_list_sort(list);
    return NULL;
}
