#include "record/target.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/statfs.h>

enum {
    DESCRIBED_PROCESSES = 3
};

void target_deinit(struct target *target)
{
    id_list_deinit(&target->pids);
    pattern_destroy_pointer(&target->name);
    close_descriptor(&target->cgroup_fd);
    buffer_deinit(&target->description);
}

static struct error *add_pid(struct target *target, uint32_t pid)
{
    VECTOR_EACH(known, &target->pids.ids) {
        if (*known == pid)
            return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&target->pids.ids, pid));
    return NULL;
}

static struct error *add_listed(struct target *target, const char *list)
{
    for (const char *at = list;; at++) {
        char *end;
        long pid = strtol(at, &end, 10);
        if (end == at || pid <= 0 || pid > INT_MAX || (*end && *end != ','))
            return error_new("'%s' is not a list of process ids", list);
        uint32_t process = proc_process_of((uint32_t)pid);
        if (!process)
            return error_new("there is no process with pid %ld", pid);
        if (process != pid)
            return error_new("%ld is a thread of process %u; record that, then choose with --thread", pid, process);
        if (proc_has_exited(process))
            return error_new("pid %u has already exited", process);
        TRY(add_pid(target, process));
        at = end;
        if (!*at)
            return NULL;
    }
}

bool target_matches(struct target *target, uint32_t pid, const char *short_name)
{
    if (!target->name || pid == (uint32_t)getpid())
        return false;
    char name[NAME_MAX + 1];
    return pattern_matches(target->name, text_of(short_name)) ||
           (strlen(short_name) == TASK_NAME_BYTES - 1 && proc_read_long_name(pid, name, sizeof(name)) &&
            pattern_matches(target->name, text_of(name)));
}

static struct error *add_named(struct target *target, const char *expression)
{
    TRY(pattern_create(expression, &target->name));
    CLEANUP(id_list_deinit) struct id_list all = {0};
    TRY(proc_list_processes(&all));
    bool found = false;
    VECTOR_EACH(pid, &all.ids) {
        char name[TASK_NAME_BYTES];
        if (proc_read_name(*pid, *pid, name) && target_matches(target, *pid, name) && !proc_has_exited(*pid)) {
            TRY(add_pid(target, *pid));
            found = true;
        }
    }
    return found ? NULL : error_new("no process has a name that matches '%s'", expression);
}

static void describe_processes(struct target *target)
{
    size_t count = target->pids.ids.count;
    for (size_t i = 0; i < MIN(count, (size_t)DESCRIBED_PROCESSES); i++) {
        uint32_t pid = target->pids.ids.items[i];
        char name[NAME_MAX + 1] = "";
        proc_read_long_name(pid, name, sizeof(name));
        buffer_printf(&target->description, "%s%s (pid %u)", i ? ", " : "", name, pid);
    }
    if (count > DESCRIBED_PROCESSES)
        buffer_printf(&target->description, " and %zu more", count - DESCRIBED_PROCESSES);
}

/* A folder of the version 2 hierarchy, or its name there, as /proc/PID/cgroup and systemctl show it. */
static struct error *open_cgroup(struct target *target, const char *path)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        char full[PATH_MAX];
        snprintf(full, sizeof(full), "%s%s", roots[i], path);
        AUTO_CLOSE int fd = open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct statfs system;
        if (fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC) {
            target->cgroup_fd = take_descriptor(&fd);
            return NULL;
        }
    }
    return error_new("%s is not a cgroup (version 2), neither as a path nor under /sys/fs/cgroup", path);
}

struct error *target_init(struct target *target, const struct target_request *request)
{
    *target = (struct target){.scope = SAMPLE_FOLLOWED, .cgroup_fd = -1};
    bool has_processes = request->pid_list_count || request->name;
    if (has_processes + !!request->cgroup + request->everything > 1)
        return error_new("choose one of -a, --cgroup, and -p or --name");

    if (request->everything) {
        target->scope = SAMPLE_EVERYTHING;
        buffer_printf(&target->description, "all processes");
    } else if (request->cgroup) {
        target->scope = SAMPLE_CGROUP;
        TRY(open_cgroup(target, request->cgroup));
        buffer_printf(&target->description, "cgroup %s", request->cgroup);
    } else if (has_processes) {
        for (size_t i = 0; i < request->pid_list_count; i++)
            TRY(add_listed(target, request->pid_lists[i]));
        TRY(request->name ? add_named(target, request->name) : NULL);
        describe_processes(target);
    } else if (request->command) {
        target->is_command = true; /* its arguments may hold secrets, and stay out of the profile */
        buffer_printf(&target->description, "%s", path_base_name(request->command[0]));
    } else {
        return error_new("nothing to record: give a command, -p PID, --name RE, --cgroup PATH or -a");
    }
    TRY_ALLOC(!target->description.failed);
    return NULL;
}
