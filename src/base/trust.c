#include "base/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "base/text.h"

enum {
    LINK_LIMIT = 40 /* the kernel's */
};

bool trust_is_sudo_user(uid_t user)
{
    const char *number = getenv("SUDO_UID");
    return geteuid() == 0 && user != 0 && number && strtoul(number, NULL, 10) == user;
}

bool trust_is_in_user(uid_t user)
{
    struct stat top; /* in a user namespace, root's files have another number */
    return user == 0 || user == geteuid() || trust_is_sudo_user(user) || (stat("/", &top) == 0 && user == top.st_uid);
}

static bool is_planted(const char *path, const struct stat *status)
{
    if (trust_is_in_user(status->st_uid))
        return false;
    char parent[PATH_MAX];
    snprintf(parent, sizeof(parent), "%.*s.", (int)(path_base_name(path) - path), path);
    struct stat folder;
    return geteuid() == 0 || stat(parent, &folder) != 0 || folder.st_mode & S_IWOTH;
}

static bool leads_to_folder_of(const char *path, uid_t user)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == user;
}

static bool is_in_proc(int handle)
{
    struct statfs system;
    return fstatfs(handle, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Puts the link's text in place of path[*start..end], and moves `*start` to where that begins. 0 or an errno value. */
static int replace_link(int handle, char path[PATH_MAX], size_t *start, size_t end)
{
    char text[PATH_MAX];
    ssize_t length = readlinkat(handle, "", text, sizeof(text));
    if (length <= 0)
        return length ? errno : ENOENT;
    *start = *text == '/' ? 0 : *start;
    size_t rest_bytes = strlen(path + end) + 1;
    if (*start + (size_t)length + rest_bytes > PATH_MAX)
        return ENAMETOOLONG;
    memmove(path + *start + length, path + end, rest_bytes);
    memcpy(path + *start, text, (size_t)length);
    return 0;
}

static struct error *follow(struct trusted_path *found, const char *name)
{
    char *path = found->path;
    for (size_t start = 0, links = 0; path[start += strspn(path + start, "/")];) {
        size_t end = start + strcspn(path + start, "/");
        char part[PATH_MAX];
        snprintf(part, sizeof(part), "%.*s", (int)end, path);
        /* The owner and the text of a link come from one handle, so that it cannot be exchanged in between. */
        AUTO_CLOSE int handle = open(part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat *status = &found->status;
        found->exists = found->is_descriptor = false;
        if (handle < 0 || fstat(handle, status) != 0)
            return errno == ENOENT ? NULL : error_system(errno, "cannot write %s", name);
        found->exists = true;
        if (S_ISFIFO(status->st_mode) && is_planted(part, status))
            return error_new("will not write %s: %s is another user's FIFO", name, part);
        if (!S_ISLNK(status->st_mode)) {
            start = end;
        } else if (is_in_proc(handle)) {
            found->exists = found->is_descriptor = stat(part, status) == 0;
            start = end;
        } else if (is_planted(part, status) && !(path[end] && leads_to_folder_of(part, status->st_uid))) {
            return error_new("will not write %s: %s is another user's link", name, part);
        } else {
            int code = ++links > LINK_LIMIT ? ELOOP : replace_link(handle, path, &start, end);
            if (code)
                return error_system(code, "cannot write %s", name);
        }
    }
    return NULL;
}

struct error *trusted_path_find(const char *path, struct trusted_path *ret)
{
    *ret = (struct trusted_path){0};
    if (snprintf(ret->path, sizeof(ret->path), "%s", path) >= PATH_MAX)
        return error_system(ENAMETOOLONG, "cannot write %s", path);
    return follow(ret, path);
}

int trusted_path_open(const struct trusted_path *found, int flags)
{
    /* A folder may be another user's, and be a FIFO by now. */
    if (found->exists && S_ISDIR(found->status.st_mode))
        flags |= O_DIRECTORY;
    return open(found->path, flags | O_CLOEXEC | O_NOCTTY | (found->is_descriptor ? 0 : O_NOFOLLOW), 0600);
}
