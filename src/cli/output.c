#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/trust.h"
#include "cli/command.h"
#include "format/perf_data/perf_data.h"
#include "profile/reader.h"
#include "record/output_file.h"

static struct error *cannot_write(const struct output *output, int code)
{
    return error_system(code, "cannot write %s", output->name);
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static struct error *open_temporary(struct output *output, mode_t mode)
{
    int code = temporary_file_create(&output->temporary, output->target_path, &output->fd);
    if (code)
        return cannot_write(output, code);
    output->owns_fd = true;
    /* A file system without modes refuses this, and the file is no less usable. */
    (void)fchmod(output->fd, mode);
    return NULL;
}

static bool holds_recording(const char *path)
{
    char start[64];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t length = fd < 0 ? 0 : read(fd, start, sizeof(start));
    struct text text = {start, length > 0 ? (size_t)length : 0};
    return text.length && (profile_detect(text) || perf_data_format.detect(text));
}

struct error *output_open(struct output *output, const char *path, bool native)
{
    *output = (struct output){.fd = STDOUT_FILENO, .name = "standard output"};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return NULL;
    output->name = path;

    struct trusted_path found;
    TRY(trusted_path_find(path, &found));
    bool exists = found.exists;
    if (found.is_descriptor || (exists && !S_ISREG(found.status.st_mode))) {
        output->fd = trusted_path_open(&found, O_WRONLY | O_APPEND);
        output->owns_fd = output->fd >= 0;
        return output->owns_fd ? NULL : cannot_write(output, errno);
    }
    /* `record -o FILE` is easily followed by `report -o FILE`. */
    if (exists && !native && holds_recording(found.path))
        return error_new("-o %s would overwrite a recording; to read that file, name it without -o", path);
    /* Renaming would replace a file that is write-protected, and a link in place of what it points to. */
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return cannot_write(output, errno);
    output->target_path = strdup(found.path);
    if (!output->target_path)
        return cannot_write(output, errno);
    mode_t mode = exists ? found.status.st_mode & 0777 : default_mode();
    if (exists && geteuid() == 0 && !trust_is_in_user(found.status.st_uid))
        mode &= default_mode();
    return open_temporary(output, native ? 0600 : mode);
}

struct error *output_set_recording_aside(const char *path)
{
    struct stat status;
    if (!path || text_ends_with(text_of(path), ".dwell") || text_ends_with(text_of(path), ".data") ||
        lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !holds_recording(path))
        return NULL;
    TRY(output_file_keep_old(path));
    command_note("%s held a recording, which is now %s.old", path, path);
    return NULL;
}

void output_deinit(struct output *output)
{
    if (output->owns_fd)
        close(output->fd);
    temporary_file_deinit(&output->temporary);
    free(output->target_path);
}

struct error *output_commit(struct output *output)
{
    if (!output->owns_fd)
        return NULL;
    output->owns_fd = false;
    if (close(output->fd) != 0)
        return cannot_write(output, errno);
    int code = output->temporary.path ? temporary_file_rename(&output->temporary, output->target_path) : 0;
    return code ? cannot_write(output, code) : NULL;
}

struct error *output_write(struct output *output, const struct buffer *part)
{
    TRY_ALLOC(!part->failed);
    int code = file_write_all(output->fd, part->bytes, part->length);
    return code ? cannot_write(output, code) : NULL;
}

struct error *output_deliver(struct output *output, const struct buffer *result)
{
    TRY(output_write(output, result));
    return output_commit(output);
}

int output_status(struct error *error)
{
    /* SIGPIPE has usually ended the program by now, unless its parent left that signal ignored. */
    if (error && error->code != EPIPE)
        return command_fail(error);
    error_free(error);
    return STATUS_DONE;
}
