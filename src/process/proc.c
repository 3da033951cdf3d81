#include "process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */
#define MAPS_LIMIT_BYTES (256 * MIB)

DEFINE_CLEANUP(DIR, closedir)

void id_list_deinit(struct id_list *list)
{
    vector_deinit(&list->ids);
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void id_list_sort(struct id_list *list)
{
    VECTOR_SORT(&list->ids, compare_ids);
}

bool id_list_has(const struct id_list *sorted, uint32_t id)
{
    return sorted->ids.count && bsearch(&id, sorted->ids.items, sorted->ids.count, sizeof(id), compare_ids);
}

/* A task can vanish at any moment, so a file that cannot be read is no error. */
static bool read_in(const char *folder, const char *name, size_t limit_bytes, struct buffer *contents)
{
    char path[2 * PROC_PATH_BYTES];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    CLEANUP(error_free_pointer) struct error *error = file_read(path, limit_bytes, contents);
    return !error;
}

/* The number at `position` on the line that begins with `key`, or 0. A negative position counts the numbers. */
static long read_field(const char *folder, const char *name, const char *key, int position)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    char *at = read_in(folder, name, MIB, &contents) ? strstr(buffer_string(&contents), key) : NULL;
    if (!at)
        return 0;
    at += strlen(key);
    int count = 0;
    for (; *at == '\t' || *at == ' '; count++) {
        long value = strtol(at + 1, &at, 10);
        if (count == position)
            return value;
    }
    return position < 0 ? count : 0;
}

static bool proc_is_ours(void)
{
    char link[16] = "";
    return readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

/* How many levels dwell's PID namespace lies below that of /proc. */
static int own_depth(void)
{
    return proc_is_ours() ? 0 : (int)read_field("/proc/self", "status", "\nNSpid:", -1) - 1;
}

bool proc_folder(uint32_t pid, char path[PROC_PATH_BYTES])
{
    long number = pid;
    if (!proc_is_ours()) {
        /* A pidfd's description gives the number in the namespace of the /proc that it is read through. */
        AUTO_CLOSE int pidfd = pidfd_open((pid_t)pid, 0);
        snprintf(path, PROC_PATH_BYTES, "fdinfo/%d", pidfd);
        number = read_field("/proc/self", path, "\nPid:", 0);
    }
    snprintf(path, PROC_PATH_BYTES, "/proc/%ld", number);
    return number > 0;
}

/* Lists the numbers in a folder as /proc has them. */
static struct error *list_numbers(const char *path, struct id_list *list)
{
    CLEANUP(closedir_pointer) DIR *folder = opendir(path);
    if (!folder)
        return error_system(errno, "%s", path);
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint32_t number = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (number)
            TRY_ALLOC(VECTOR_PUSH(&list->ids, number));
    }
    return NULL;
}

/* The id of the task that /proc calls `number`, in the namespace `depth` levels down; 0 if it has none there. */
static uint32_t id_at_depth(uint32_t number, int depth)
{
    char folder[PROC_PATH_BYTES];
    snprintf(folder, sizeof(folder), "/proc/%u", number);
    return depth ? (uint32_t)read_field(folder, "status", "\nNSpid:", depth) : number;
}

struct error *proc_list_processes(struct id_list *list)
{
    CLEANUP(id_list_deinit) struct id_list numbers = {0};
    TRY(list_numbers("/proc", &numbers));
    int depth = own_depth();
    VECTOR_EACH(number, &numbers.ids) {
        /* A process in a sibling namespace has an id at that depth too, but it does not lead back to the process. */
        char folder[PROC_PATH_BYTES];
        uint32_t pid = id_at_depth(*number, depth);
        if (pid && (!depth || (proc_folder(pid, folder) && strtoul(path_base_name(folder), NULL, 10) == *number)))
            TRY_ALLOC(VECTOR_PUSH(&list->ids, pid));
    }
    return NULL;
}

static struct error *list_thread_numbers(uint32_t pid, struct id_list *numbers)
{
    char folder[PROC_PATH_BYTES], path[2 * PROC_PATH_BYTES];
    if (!proc_folder(pid, folder))
        return error_system(ESRCH, "pid %u", pid);
    snprintf(path, sizeof(path), "%s/task", folder);
    return list_numbers(path, numbers);
}

struct error *proc_list_threads(uint32_t pid, struct id_list *list)
{
    CLEANUP(id_list_deinit) struct id_list numbers = {0};
    TRY(list_thread_numbers(pid, &numbers));
    int depth = own_depth();
    VECTOR_EACH(number, &numbers.ids) {
        uint32_t tid = id_at_depth(*number, depth);
        if (tid)
            TRY_ALLOC(VECTOR_PUSH(&list->ids, tid));
    }
    return NULL;
}

static bool has_memory(const char *folder)
{
    char path[2 * PROC_PATH_BYTES], target;
    snprintf(path, sizeof(path), "%s/exe", folder);
    return readlink(path, &target, 1) >= 0 || errno != ENOENT;
}

bool proc_live_folder(uint32_t pid, char path[PROC_PATH_BYTES])
{
    if (proc_folder(pid, path) && has_memory(path))
        return true;
    CLEANUP(id_list_deinit) struct id_list numbers = {0};
    error_free(list_thread_numbers(pid, &numbers));
    VECTOR_EACH(number, &numbers.ids) {
        snprintf(path, PROC_PATH_BYTES, "/proc/%u", *number);
        if (has_memory(path))
            return true;
    }
    return false;
}

/* /proc has a folder for every thread, though it lists only those of processes. */
static bool thread_folder(uint32_t pid, uint32_t tid, char path[PROC_PATH_BYTES])
{
    int depth = own_depth();
    if (!depth || tid == pid)
        return proc_folder(tid, path);

    CLEANUP(id_list_deinit) struct id_list numbers = {0};
    error_free(list_thread_numbers(pid, &numbers));
    VECTOR_EACH(number, &numbers.ids) {
        if (id_at_depth(*number, depth) == tid)
            return snprintf(path, PROC_PATH_BYTES, "/proc/%u", *number) > 0;
    }
    return false;
}

bool proc_read_name(uint32_t pid, uint32_t tid, char name[TASK_NAME_BYTES])
{
    char folder[PROC_PATH_BYTES];
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (!thread_folder(pid, tid, folder) || !read_in(folder, "comm", KIB, &contents) || !contents.length)
        return false;
    snprintf(name, TASK_NAME_BYTES, "%.*s", (int)contents.length - 1, contents.bytes);
    return true;
}

bool proc_read_long_name(uint32_t pid, char *name, size_t size)
{
    char short_name[TASK_NAME_BYTES], folder[PROC_PATH_BYTES];
    if (!proc_read_name(pid, pid, short_name))
        return false;
    CLEANUP(buffer_deinit) struct buffer arguments = {0};
    bool is_cut = strlen(short_name) == TASK_NAME_BYTES - 1 && proc_folder(pid, folder) &&
                  read_in(folder, "cmdline", MIB, &arguments) &&
                  string_starts_with(path_base_name(buffer_string(&arguments)), short_name);
    snprintf(name, size, "%s", is_cut ? path_base_name(buffer_string(&arguments)) : short_name);
    return true;
}

bool proc_read_thread_status(uint32_t pid, uint32_t tid, struct thread_status *ret)
{
    static const char state_key[] = "\nState:\t";
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    bool is_read = thread_folder(pid, tid, ret->folder) && read_in(ret->folder, "status", MIB, &contents);
    const char *state = is_read ? strstr(buffer_string(&contents), state_key) : NULL;
    if (!state) {
        ret->state = 'X';
        return sched_getscheduler((pid_t)tid) < 0 && errno == ESRCH;
    }
    ret->state = state[strlen(state_key)];
    ret->inner_tid = tid;
    char *ids = strstr(state, "\nNSpid:");
    for (ids = ids ? strchr(ids, ':') + 1 : NULL; ids && *ids == '\t';)
        ret->inner_tid = (uint32_t)strtoul(ids + 1, &ids, 10);
    return true;
}

/* They have no memory, and all but the first are its children. */
bool proc_is_kernel_thread(uint32_t pid)
{
    enum {
        KTHREADD_PID = 2
    };
    char folder[PROC_PATH_BYTES];
    return !proc_own_pid_namespace() && proc_folder(pid, folder) &&
           (pid == KTHREADD_PID || read_field(folder, "status", "\nPPid:", 0) == KTHREADD_PID) &&
           !read_field(folder, "status", "\nVmSize:", 0);
}

bool proc_has_exited(uint32_t pid)
{
    AUTO_CLOSE int pidfd = pidfd_open((pid_t)pid, 0);
    return pidfd < 0 ? errno == ESRCH : poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 1;
}

uint32_t proc_process_of(uint32_t tid)
{
    char folder[PROC_PATH_BYTES];
    return proc_folder(tid, folder) ? (uint32_t)read_field(folder, "status", "\nNStgid:", own_depth()) : 0;
}

/* "start-end perms offset major:minor inode   path" */
static bool parse_executable_mapping(char *line, struct mapping_report *ret)
{
    char *at;
    *ret = (struct mapping_report){.start = strtoull(line, &at, 16)};
    if (*at != '-')
        return false;
    ret->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6 || at[3] != 'x')
        return false;
    ret->file_offset = strtoull(at + 5, &at, 16);
    unsigned major = (unsigned)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    unsigned minor = (unsigned)strtoul(at + 1, &at, 16);
    ret->identity.device = makedev(major, minor);
    ret->identity.inode = strtoull(at, &at, 10);
    ret->path = at + strspn(at, " ");
    return ret->start < ret->end && ret->end <= INT64_MAX; /* which leaves out the vsyscall page */
}

struct error *proc_parse_maps(char *text, uint64_t root_device, mapping_visitor *visit, void *context)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping_report mapping;
        if (!parse_executable_mapping(line, &mapping))
            continue;
        /* The subvolumes of btrfs share one such device, and repeat inode numbers. */
        if (mapping.identity.inode && major(mapping.identity.device) == 0)
            mapping.identity.root = root_device;
        TRY(visit(context, &mapping));
    }
    return NULL;
}

struct error *proc_read_maps(uint32_t pid, mapping_visitor *visit, void *context)
{
    char folder[PROC_PATH_BYTES];
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (!proc_live_folder(pid, folder) || !read_in(folder, "maps", MAPS_LIMIT_BYTES, &maps))
        return NULL;
    char path[2 * PROC_PATH_BYTES];
    snprintf(path, sizeof(path), "%s/root", folder);
    struct stat root;
    return proc_parse_maps(maps.bytes, stat(path, &root) ? 0 : root.st_dev, visit, context);
}

uint32_t proc_own_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t)status.st_ino;
}

uint64_t proc_resident_bytes(uint32_t pid, bool with_shared)
{
    char folder[PROC_PATH_BYTES];
    CLEANUP(buffer_deinit) struct buffer status = {0};
    if (!proc_live_folder(pid, folder) || !read_in(folder, "status", 64 * KIB, &status))
        return 0;
    static const char *const fields[] = {"\nRssShmem:", "\nRssAnon:", "\nRssFile:"};
    uint64_t bytes = 0;
    for (size_t i = with_shared ? 0 : 1; i < ARRAY_SIZE(fields); i++) {
        const char *field = strstr(buffer_string(&status), fields[i]);
        bytes += field ? strtoull(field + strlen(fields[i]), NULL, 10) * KIB : 0;
    }
    return bytes;
}

uint64_t proc_own_file_bytes(void)
{
    return (uint64_t)read_field("/proc/self", "status", "\nRssFile:", 0) * KIB;
}

uint64_t proc_machine_threads(void)
{
    CLEANUP(buffer_deinit) struct buffer load = {0};
    const char *slash = read_in("/proc", "loadavg", KIB, &load) ? strchr(buffer_string(&load), '/') : NULL;
    return slash ? strtoull(slash + 1, NULL, 10) : 0;
}

int64_t proc_own_clock_offset_ns(void)
{
    CLEANUP(buffer_deinit) struct buffer offsets = {0};
    if (!read_in("/proc/self", "timens_offsets", KIB, &offsets) ||
        !string_starts_with(buffer_string(&offsets), "monotonic"))
        return 0;
    char *at;
    int64_t seconds = strtoll(offsets.bytes + strlen("monotonic"), &at, 10);
    return seconds * (int64_t)SECOND_NS + strtoll(at, NULL, 10);
}
