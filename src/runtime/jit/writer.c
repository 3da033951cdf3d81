#include "runtime/jit/writer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    START_FIELD = 22 /* in /proc/PID/stat */
};

/* Both a process's start and a file's time are known only to a tick of the kernel's. */
#define START_ERROR_NS (20 * MILLISECOND_NS)
#define BRIEF_LIFE_NS (2 * SECOND_NS)

static const char *read_after(uint32_t pid, const char *name, const char *key, struct buffer *contents)
{
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_folder(pid, folder))
        return NULL;
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    CLEANUP(error_free_pointer) struct error *error = file_read(path, MIB, contents);
    const char *found = error ? NULL : strstr(buffer_string(contents), key);
    return found ? found + strlen(key) : NULL;
}

static void read_users(struct jit_writer *writer)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    char *at = (char *)read_after(writer->pid, "status", "\nUid:", &status);
    for (size_t i = 0; at && i < ARRAY_SIZE(writer->users); i++)
        writer->users[i] = (uid_t)strtoul(at, &at, 10);
}

static uint64_t read_age_ns(uint32_t pid)
{
    CLEANUP(buffer_deinit) struct buffer stat = {0};
    const char *at = read_after(pid, "stat", ")", &stat) ? strrchr(stat.bytes, ')') : NULL;
    for (int field = 2; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return BRIEF_LIFE_NS;
    uint64_t start_ns = strtoull(at, NULL, 10) * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK));
    uint64_t now_ns = clock_now_ns(CLOCK_BOOTTIME);
    return now_ns - MIN(now_ns, start_ns);
}

static int64_t read_offset_ns(const struct jit_writer *writer)
{
    CLEANUP(buffer_deinit) struct buffer offsets = {0};
    char *at = (char *)read_after(writer->pid, "timens_offsets", "monotonic", &offsets);
    if (!at)
        return writer->own_offset_ns;
    int64_t seconds = strtoll(at, &at, 10);
    return seconds * (int64_t)SECOND_NS + strtoll(at, NULL, 10);
}

void jit_writer_init(struct jit_writer *writer, uint32_t pid)
{
    uid_t own = geteuid();
    *writer = (struct jit_writer){
        .pid = pid, .inner_pid = pid, .users = {own, own, own, own}, .own_offset_ns = proc_own_clock_offset_ns()};
    struct thread_status status;
    if (proc_read_thread_status(pid, pid, &status) && status.state != 'X')
        writer->inner_pid = status.inner_tid;
    read_users(writer);
    writer->first_user = writer->users[ARRAY_SIZE(writer->users) - 1];
    writer->offset_ns = read_offset_ns(writer);
    uint64_t now_ns = jit_writer_now_ns(writer), age_ns = read_age_ns(pid) + START_ERROR_NS;
    writer->start_ns = now_ns - MIN(now_ns, age_ns);

    char folder[PROC_PATH_BYTES], root[2 * PROC_PATH_BYTES];
    writer->root_fd = -1;
    if (proc_live_folder(pid, folder)) {
        snprintf(root, sizeof(root), "%s/root", folder);
        writer->root_fd = open(root, O_PATH | O_CLOEXEC);
    }
    writer->was_alive = writer->root_fd >= 0;
    if (!writer->was_alive && writer->inner_pid == pid)
        writer->root_fd = open("/", O_PATH | O_CLOEXEC);
}

void jit_writer_deinit(struct jit_writer *writer)
{
    close_descriptor(&writer->root_fd);
}

uint64_t jit_writer_now_ns(const struct jit_writer *writer)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)writer->own_offset_ns;
}

uint64_t jit_writer_modified_ns(const struct jit_writer *writer, const struct stat *file)
{
    uint64_t now_ns = jit_writer_now_ns(writer), unix_ns = clock_now_ns(CLOCK_REALTIME);
    uint64_t modified_ns = file->st_mtim.tv_sec < 0 ? 0 : MIN(timespec_ns(file->st_mtim), unix_ns);
    return now_ns - MIN(now_ns, unix_ns - modified_ns);
}

static bool is_user(const struct jit_writer *writer, uid_t user)
{
    for (size_t i = 0; i < ARRAY_SIZE(writer->users); i++)
        if (writer->users[i] == user)
            return true;
    return false;
}

bool jit_writer_may_own(struct jit_writer *writer, const struct stat *file)
{
    if (!is_user(writer, file->st_uid))
        read_users(writer); /* it may have given up its privileges since */
    return is_user(writer, file->st_uid) || file->st_uid == 0;
}

bool jit_writer_made(const struct jit_writer *writer, const struct stat *file)
{
    return S_ISREG(file->st_mode) && (is_user(writer, file->st_uid) || file->st_uid == writer->first_user) &&
           !jit_writer_is_newer_than(writer, file);
}

bool jit_writer_is_newer_than(const struct jit_writer *writer, const struct stat *file)
{
    /* Some file systems keep whole seconds. */
    return jit_writer_modified_ns(writer, file) + (file->st_mtim.tv_nsec ? 1 : SECOND_NS) <= writer->start_ns;
}

int jit_writer_open_parent(const struct jit_writer *writer, const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof(parent), "%.*s.", (int)(path_base_name(path) - path), path);
    return writer->root_fd < 0 ? -1 : file_look_in_root(writer->root_fd, parent);
}
