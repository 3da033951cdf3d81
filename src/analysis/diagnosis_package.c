#include "analysis/diagnosis_package.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

#define LIST_LIMIT_BYTES (64 * MIB)
#define PACKAGE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789+-."

DEFINE_CLEANUP(DIR, closedir)

/* /lib and /bin are links into /usr, and a package may list a file under either name. */
static const char *without_usr(const char *path)
{
    return string_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static struct error *search_list(char *lines, struct text package, const struct package_query *queries, size_t count)
{
    for (const char *line; (line = strsep(&lines, "\n"));) {
        line = without_usr(line);
        for (const struct package_query *query = queries; query < queries + count; query++)
            if (!*query->package_ret && strcmp(line, without_usr(query->path)) == 0)
                TRY_ALLOC(*query->package_ret = strndup(package.bytes, package.length));
    }
    return NULL;
}

struct error *package_find_owners(const char *folder, const struct package_query *queries, size_t count)
{
    CLEANUP(closedir_pointer) DIR *directory = count ? opendir(folder) : NULL;
    CLEANUP(buffer_deinit) struct buffer list = {0};
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        /* NAME.list or NAME:ARCHITECTURE.list */
        if (fnmatch("?*.list", entry->d_name, 0) != 0)
            continue;
        size_t length = MIN(strspn(entry->d_name, PACKAGE_CHARACTERS), strlen(entry->d_name) - strlen(".list"));
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s", folder, entry->d_name);
        CLEANUP(error_free_pointer) struct error *unreadable = file_read(path, LIST_LIMIT_BYTES, &list);
        if (!unreadable && list.length)
            TRY(search_list(list.bytes, (struct text){entry->d_name, length}, queries, count));
    }
    return NULL;
}

/* The "3.11" of python3.11, python3.11-minimal or libpython3.11-stdlib; otherwise empty. */
static struct text interpreter_version(const char *package)
{
    if (!string_starts_with(package, "python3.") && !string_starts_with(package, "libpython3."))
        return text_of("");
    const char *version = package + strcspn(package, "3");
    return (struct text){version, strspn(version, "0123456789.")};
}

void package_append_debug_name(struct buffer *name, const char *package)
{
    /* These two keep hand-made debug packages in the main archive. */
    struct text python = interpreter_version(package);
    if (strcmp(package, "libc6") == 0)
        buffer_printf(name, "libc6-dbg");
    else if (python.length)
        buffer_printf(name, "python%.*s-dbg", (int)python.length, python.bytes);
    else
        buffer_printf(name, "%s-dbgsym", package);
}
