#include "record/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/trust.h"

static bool is_stream(const struct trusted_path *found)
{
    if (!found->exists) /* /dev/stdout must not be replaced because the descriptor is closed */
        return string_starts_with(found->path, "/proc/self/fd/");
    return found->is_descriptor || !S_ISREG(found->status.st_mode);
}

bool output_file_is_stream(const char *path)
{
    struct trusted_path found;
    CLEANUP(error_free_pointer) struct error *error = trusted_path_find(path, &found);
    return !error && is_stream(&found);
}

struct error *output_file_init(struct output_file *output, const char *path)
{
    *output = (struct output_file){.path = path, .fd = -1};
    if (strcmp(path, "-") == 0) {
        if (isatty(STDOUT_FILENO))
            return error_new("will not write a binary profile to a terminal");
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        return output->fd < 0 ? error_system(errno, "cannot write %s", path) : NULL;
    }
    struct trusted_path found;
    TRY(trusted_path_find(path, &found));
    int code = 0;
    if (!is_stream(&found))
        code = temporary_file_create(&output->temporary, path, &output->fd);
    else if ((output->fd = trusted_path_open(&found, O_WRONLY | O_TRUNC)) < 0)
        code = errno;
    return code ? error_system(code, "cannot write %s", path) : NULL;
}

void output_file_deinit(struct output_file *output)
{
    close_descriptor(&output->fd);
    temporary_file_deinit(&output->temporary);
    *output = (struct output_file){.fd = -1};
}

struct error *output_file_keep_old(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    char *name;
    TRY_ALLOC(asprintf(&name, "%s.old", path) >= 0);
    AUTO_FREE char *old_path = name;
    return rename(path, old_path) ? error_system(errno, "cannot rename %s to %s", path, old_path) : NULL;
}

struct error *output_file_put_in_place(struct output_file *output)
{
    if (!output->temporary.path)
        return NULL;
    TRY(output->replaces ? NULL : output_file_keep_old(output->path));
    int code = temporary_file_rename(&output->temporary, output->path);
    return code ? error_system(code, "cannot write %s", output->path) : NULL;
}
