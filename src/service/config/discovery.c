#include "service/config/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>

#include "service/config/control_group.h"
#include "service/config/service_name.h"

#define FILE_LIMIT_BYTES (64 * KIB) /* what follows is left unread */
#define DELETED " (deleted)"

const char *fact_label(enum fact fact)
{
    static const char *const labels[FACT_COUNT] = {
        [FACT_PID] = LABEL_PID,
        [FACT_EXE] = "__meta_process_exe",
        [FACT_CWD] = "__meta_process_cwd",
        [FACT_COMMAND_LINE] = "__meta_process_commandline",
        [FACT_UID] = "__meta_process_uid",
        [FACT_USERNAME] = "__meta_process_username",
        [FACT_CONTAINER] = LABEL_CONTAINER,
        [FACT_CGROUP_LINES] = "__meta_process_cgroup_path",
        [FACT_COMM] = "__meta_process_comm",
        [FACT_CGROUP] = "__meta_process_cgroup",
        [FACT_UNIT] = "__meta_process_systemd_unit",
        [FACT_SERVICE] = "__meta_process_service_name",
    };
    return labels[fact];
}

static void append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.bytes, text.length);
}

/* A program keeps its name when an upgrade replaces its file. */
static struct text undeleted(struct text path)
{
    return (struct text){path.bytes, path.length - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0)};
}

static bool read_link(const char *folder, const char *name, struct buffer *value)
{
    char path[PROC_PATH_BYTES + 16], target[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    ssize_t length = *folder ? readlink(path, target, sizeof(target)) : 0;
    if (length > 0)
        append_text(value, undeleted((struct text){target, (size_t)length}));
    return length > 0;
}

static bool read_file(const char *folder, const char *name, struct buffer *contents)
{
    char path[PROC_PATH_BYTES + 16], chunk[4 * KIB];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    AUTO_CLOSE int fd = *folder ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    for (ssize_t size = sizeof(chunk); fd >= 0 && size > 0 && contents->length < FILE_LIMIT_BYTES;) {
        size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        buffer_append(contents, chunk, (size_t)MAX(size, 0));
        if (contents->failed)
            break;
    }
    return contents->length > 0;
}

static void find_folder(const struct discovered *process, uint32_t pid, char folder[PROC_PATH_BYTES])
{
    if (pid && process->proc_root)
        snprintf(folder, PROC_PATH_BYTES, "%s/%u", process->proc_root, pid);
    else if (!pid || !proc_folder(pid, folder))
        folder[0] = '\0';
}

/* Kernel threads and zombies have no executable. Nor has a first thread that has left the others running. */
static bool find_program(struct discovered *process, uint32_t pid, bool *is_hidden_ret)
{
    struct buffer *exe = &process->values[FACT_EXE];
    find_folder(process, pid, process->folder);
    errno = 0;
    if (read_link(process->folder, "exe", exe))
        return true;
    *is_hidden_ret = errno == EACCES;
    return pid && !*is_hidden_ret && !process->proc_root && proc_live_folder(pid, process->folder) &&
           read_link(process->folder, "exe", exe);
}

/* Folders are not compared, since the kernel reports a mapping as seen from the process's own root. */
static bool runs(const struct discovered *process, const char *executable)
{
    const char *own = path_base_name(buffer_string(&process->values[FACT_EXE]));
    return text_equal(text_of(own), undeleted(text_of(path_base_name(executable))));
}

bool discovered_init(struct discovered *process, const char *proc_root, uint32_t pid, uint32_t parent_pid,
                     const char *executable)
{
    *process = (struct discovered){
        .proc_root = proc_root,
        .pid = pid,
        .parent_pid = parent_pid,
        .knows_program = true,
        .known = FACT_BIT(FACT_EXE),
    };
    bool is_hidden = false, is_there = find_program(process, pid, &is_hidden);
    if (!executable || !*executable)
        return is_there || (!is_hidden && find_program(process, parent_pid, &is_hidden));

    struct buffer *exe = &process->values[FACT_EXE];
    if (is_there && runs(process, executable))
        return true;
    buffer_clear(exe);
    append_text(exe, undeleted(text_of(executable)));
    process->knows_program = is_hidden;
    if (!is_there && !is_hidden)
        find_folder(process, parent_pid, process->folder);
    return true;
}

void discovered_as_fork(struct discovered *process)
{
    if (process->knows_program)
        return;
    char folder[PROC_PATH_BYTES];
    CLEANUP(buffer_deinit) struct buffer parents = {0};
    find_folder(process, process->parent_pid, folder);
    process->knows_program = read_link(folder, "exe", &parents) && runs(process, buffer_string(&parents));
    if (process->knows_program)
        memcpy(process->folder, folder, sizeof(folder));
}

void discovered_deinit(struct discovered *process)
{
    buffer_deinit(&process->cgroup.contents);
    buffer_deinit(&process->arguments.contents);
    for (size_t i = 0; i < FACT_COUNT; i++)
        buffer_deinit(&process->values[i]);
}

/* For what a child has from its parent, in case it has gone since it was found. */
static void read_inherited(const struct discovered *process,
                           bool (*reader)(const char *, const char *, struct buffer *), const char *name,
                           struct buffer *contents)
{
    if (reader(process->folder, name, contents))
        return;
    char folder[PROC_PATH_BYTES];
    find_folder(process, process->parent_pid, folder);
    reader(folder, name, contents);
}

static struct text cgroup_file(struct discovered *process)
{
    if (!process->cgroup.was_read)
        read_inherited(process, read_file, "cgroup", &process->cgroup.contents);
    process->cgroup.was_read = true;
    return buffer_text(&process->cgroup.contents);
}

static struct text arguments_file(struct discovered *process)
{
    struct buffer *contents = &process->arguments.contents;
    if (!process->arguments.was_read && !(process->knows_program && read_file(process->folder, "cmdline", contents)))
        append_text(contents, buffer_text(&process->values[FACT_EXE]));
    process->arguments.was_read = true;
    return buffer_text(contents);
}

static void append_joined(struct buffer *value, struct text parts, char old_separator, const char *separator)
{
    for (struct text part; take_until(&parts, old_separator, &part);) {
        buffer_append(value, separator, value->length && part.length);
        append_text(value, part);
    }
}

static void append_user(const struct discovered *process, bool by_name, struct buffer *value)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    read_inherited(process, read_file, "status", &status);
    const char *line = strstr(buffer_string(&status), "\nUid:");
    if (!line)
        return;
    uid_t uid = (uid_t)strtoul(line + strlen("\nUid:"), NULL, 10);
    struct passwd entry, *found;
    char strings[4 * KIB];
    if (!by_name)
        buffer_printf(value, "%u", uid);
    else if (getpwuid_r(uid, &entry, strings, sizeof(strings), &found) == 0 && found)
        buffer_printf(value, "%s", found->pw_name);
}

static void append_comm(const struct discovered *process, struct buffer *value)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    if (process->knows_program && read_file(process->folder, "comm", &line))
        buffer_append(value, line.bytes, line.length - 1);
    else
        buffer_printf(value, "%.*s", TASK_NAME_BYTES - 1, path_base_name(buffer_string(&process->values[FACT_EXE])));
}

static void append_service(struct discovered *process, struct buffer *value)
{
    const char *exe = buffer_string(&process->values[FACT_EXE]);
    struct text cgroups = cgroup_file(process);
    struct text service = name_of_service(control_group_unit(control_group_path(cgroups)));
    /* A container may run inside its engine's service. */
    if (service.length && !control_group_container(cgroups).length)
        append_text(value, service);
    else
        name_program(value, exe, is_interpreter(exe) ? arguments_file(process) : text_of(""));
}

static void find_out(struct discovered *process, enum fact fact, struct buffer *value)
{
    switch (fact) {
    case FACT_PID:
        buffer_printf(value, "%u", process->pid);
        break;
    case FACT_CWD:
        read_inherited(process, read_link, "cwd", value);
        break;
    case FACT_COMMAND_LINE:
        append_joined(value, arguments_file(process), '\0', " ");
        break;
    case FACT_UID:
    case FACT_USERNAME:
        append_user(process, fact == FACT_USERNAME, value);
        break;
    case FACT_CONTAINER:
        append_text(value, control_group_container(cgroup_file(process)));
        break;
    case FACT_CGROUP_LINES:
        append_joined(value, cgroup_file(process), '\n', "|");
        break;
    case FACT_COMM:
        append_comm(process, value);
        break;
    case FACT_CGROUP:
        append_text(value, control_group_path(cgroup_file(process)));
        break;
    case FACT_UNIT:
        append_text(value, control_group_unit(control_group_path(cgroup_file(process))));
        break;
    default:
        append_service(process, value);
    }
}

struct error *discovered_get(struct discovered *process, enum fact fact, struct text *ret)
{
    struct buffer *value = &process->values[fact];
    if (!(process->known & FACT_BIT(fact)))
        find_out(process, fact, value);
    process->known |= FACT_BIT(fact);
    TRY_ALLOC(!value->failed && !process->cgroup.contents.failed && !process->arguments.contents.failed);
    *ret = buffer_text(value);
    return NULL;
}
