#include "runtime/node/logs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "runtime/node/launch.h"

/* A log that was asked for lists V8's own code, and is far larger. */
#define UNASKED_LOG_BYTES (64 * KIB)

static int open_in_process(uint32_t pid, const char *name, int flags)
{
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_live_folder(pid, folder))
        return -1;
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC);
}

/* The strings of a file such as "cmdline". None if the process has gone. */
static struct text read_strings(uint32_t pid, const char *name, struct buffer *contents)
{
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_live_folder(pid, folder))
        return text_of("");
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    error_free(file_read(path, 4 * MIB, contents));
    return buffer_text(contents);
}

/* A script may have given Node options of its own, or taken dwell's away. */
static bool has_own_options(uint32_t pid)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    struct text words = read_strings(pid, "cmdline", &contents);
    if (node_words_ask_for_logs(words))
        return true;
    struct text variables = read_strings(pid, "environ", &contents);
    for (size_t at = 0; at < variables.length; at += strlen(variables.bytes + at) + 1) {
        const char *variable = variables.bytes + at, *ours = strstr(variable, NODE_NAMING_OPTIONS);
        if (string_starts_with(variable, "NODE_OPTIONS="))
            return !ours || node_words_ask_for_logs((struct text){variable, (size_t)(ours - variable)}) ||
                   node_words_ask_for_logs(text_of(ours + strlen(NODE_NAMING_OPTIONS)));
    }
    return variables.length;
}

void node_logs_init(struct node_logs *logs, const struct jit_writer *writer, bool has_options)
{
    logs->are_dwells = has_options && !has_own_options(writer->pid);
    logs->folder_fd = logs->are_dwells ? open_in_process(writer->pid, "cwd", O_PATH) : -1;
    if (logs->are_dwells && logs->folder_fd < 0)
        logs->folder_fd = open(".", O_PATH | O_CLOEXEC);
}

void node_logs_deinit(struct node_logs *logs)
{
    close_descriptor(&logs->folder_fd);
}

static void remove_from(int folder_fd, const struct jit_writer *writer)
{
    char ending[32];
    snprintf(ending, sizeof(ending), "-%u-v8.log", writer->inner_pid);
    AUTO_CLOSE int fd = folder_fd < 0 ? -1 : openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return;
    take_descriptor(&fd);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (string_starts_with(entry->d_name, "isolate-0x") && text_ends_with(text_of(entry->d_name), ending) &&
            fstatat(folder_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && jit_writer_made(writer, &status) &&
            (writer->was_alive || (size_t)status.st_size < UNASKED_LOG_BYTES))
            unlinkat(folder_fd, entry->d_name, 0);
    }
    closedir(folder);
}

static bool is_same_folder(int a_fd, int b_fd)
{
    struct stat a, b;
    return fstat(a_fd, &a) == 0 && fstat(b_fd, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void node_logs_remove(struct node_logs *logs, const struct jit_writer *writer)
{
    if (!logs->are_dwells)
        return;
    remove_from(logs->folder_fd, writer);
    AUTO_CLOSE int present = open_in_process(writer->pid, "cwd", O_PATH);
    if (present < 0 || is_same_folder(present, logs->folder_fd))
        return;
    close_descriptor(&logs->folder_fd);
    logs->folder_fd = take_descriptor(&present);
    remove_from(logs->folder_fd, writer);
}
