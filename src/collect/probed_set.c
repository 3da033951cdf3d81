#include "collect/probed_set.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "collect/uprobe_links.h"
#include "process/cgroup.h"
#include "process/mapped_file.h"

enum {
    PURGE_BATCH = 1024
};

struct probed_process {
    uint32_t pid;
    int pid_fd;
    struct map files; /* those examined, by version_of() */
    struct uprobe_links links;
    unsigned headless_sweeps;
};

struct probed_set {
    struct collector_settings settings;
    struct bpf_sampler *sampler;
    int64_t clock_offset_ns;
    struct map processes;  /* by pid */
    struct map allocators; /* by version_of(); empty for most files */
    struct map ends;       /* a time for each pid */
};

struct error *probed_set_create(const struct collector_settings *settings, struct bpf_sampler *sampler,
                                struct probed_set **ret)
{
    TRY_ALLOC(*ret = malloc(sizeof(**ret)));
    **ret = (struct probed_set){*settings, sampler, proc_own_clock_offset_ns()};
    return NULL;
}

static void process_destroy(struct probed_process *process)
{
    uprobe_links_deinit(&process->links);
    map_deinit(&process->files);
    close_descriptor(&process->pid_fd);
    free(process);
}
DEFINE_CLEANUP(struct probed_process, process_destroy)

static void allocator_destroy(struct allocator *allocator)
{
    allocator_deinit(allocator);
    free(allocator);
}
DEFINE_CLEANUP(struct allocator, allocator_destroy)

void probed_set_destroy(struct probed_set *set)
{
    MAP_EACH(entry, &set->processes)
        process_destroy(entry->value);
    MAP_EACH(entry, &set->allocators)
        allocator_destroy(entry->value);
    map_deinit(&set->processes);
    map_deinit(&set->allocators);
    map_deinit(&set->ends);
    free(set);
}

static uint64_t now_ns(const struct probed_set *set)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)set->clock_offset_ns;
}

static bool has_ended(const struct probed_process *process)
{
    return poll(&(struct pollfd){.fd = process->pid_fd, .events = POLLIN}, 1, 0) > 0;
}

struct error *probed_set_note_end(struct probed_set *set, uint32_t pid, uint64_t time_ns)
{
    TRY_ALLOC(map_put(&set->ends, pid, (void *)(uintptr_t)time_ns));
    return NULL;
}

/* NULL if it has gone. */
static struct error *get_process(struct probed_set *set, uint32_t pid, struct probed_process **ret)
{
    *ret = map_get(&set->processes, pid);
    if (*ret && !has_ended(*ret))
        return NULL;
    if (TAKE(*ret)) {
        process_destroy(map_remove(&set->processes, pid));
        TRY(probed_set_note_end(set, pid, now_ns(set)));
    }
    CLEANUP(process_destroy_pointer) struct probed_process *process = malloc(sizeof(*process));
    TRY_ALLOC(process);
    *process = (struct probed_process){.pid = pid, .pid_fd = (int)syscall(SYS_pidfd_open, pid, 0)};
    if (process->pid_fd < 0) /* which it is for a thread that is not the first, too */
        return errno == EMFILE || errno == ENFILE ? error_system(errno, "pidfd_open") : NULL;
    TRY_ALLOC(map_put(&set->processes, pid, process));
    *ret = TAKE(process);
    return NULL;
}

/* Differs for a file that has been rewritten, whose old offsets would be anywhere in the new code. */
static uint64_t version_of(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size, timespec_ns(status.st_mtim)};
    return hash_bytes(facts, sizeof(facts));
}

static struct error *read_allocator(const struct probed_set *set, uint32_t pid, int fd, const char *path,
                                    struct allocator *ret)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(error_free_pointer) struct error *not_elf = elf_file_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, &file);
    AUTO_CLOSE int root_fd = mapped_file_open_root(&(struct mapped_file_clues){.pid = pid});
    return not_elf ? NULL : allocator_find(file, set->settings.search, root_fd, ret);
}

static struct error *probe_file(struct probed_set *set, struct probed_process *process, int fd, const char *path)
{
    uint64_t version = version_of(fd);
    if (map_get(&process->files, version))
        return NULL;
    struct allocator *allocator = map_get(&set->allocators, version);
    if (!allocator) {
        CLEANUP(allocator_destroy_pointer) struct allocator *found = calloc(1, sizeof(*found));
        TRY_ALLOC(found);
        TRY(read_allocator(set, process->pid, fd, path, found));
        TRY_ALLOC(map_put(&set->allocators, version, found));
        allocator = TAKE(found);
    }
    TRY_ALLOC(map_put(&process->files, version, allocator));
    if (!allocator->sites.count)
        return NULL;
    const struct bpf_program *program = bpf_sampler_allocator_program(set->sampler);
    CLEANUP(error_free_pointer)
    struct error *error = uprobe_links_add(&process->links, program, process->pid, fd, allocator);
    return error && error->code == ESRCH ? NULL : error_wrap(TAKE(error), "%s", path);
}

struct visit {
    struct probed_set *set;
    struct probed_process *process;
};

static struct error *probe_mapping(void *context, const struct mapping_report *mapping)
{
    struct visit *visit = context;
    struct mapped_file_clues clues = {.mapping = mapping, .pid = visit->process->pid};
    AUTO_CLOSE int fd = mapping->identity.inode ? mapped_file_open(&clues) : -1;
    return fd < 0 ? NULL : probe_file(visit->set, visit->process, fd, mapping->path);
}

struct error *probed_set_examine(struct probed_set *set, uint32_t pid)
{
    struct visit visit = {set};
    TRY(get_process(set, pid, &visit.process));
    return visit.process ? proc_read_maps(pid, probe_mapping, &visit) : NULL;
}

struct error *probed_set_anticipate(struct probed_set *set, uint32_t pid, const char *path)
{
    struct probed_process *process;
    TRY(get_process(set, pid, &process));
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_system(errno, "%s", path);
    return process ? probe_file(set, process, fd, path) : NULL;
}

struct error *probed_set_scan_cgroup(struct probed_set *set)
{
    CLEANUP(id_list_deinit) struct id_list threads = {0};
    TRY(set->settings.scope == SAMPLE_CGROUP ? cgroup_list_threads(set->settings.cgroup_fd, &threads) : NULL);
    VECTOR_EACH(tid, &threads.ids)
        if (*tid != (uint32_t)getpid() && !map_get(&set->processes, *tid))
            TRY(error_wrap(probed_set_examine(set, *tid), "pid %u", *tid));
    return NULL;
}

static void purge_blocks(struct probed_set *set)
{
    int fd = bpf_sampler_blocks_fd(set->sampler);
    struct block_key keys[PURGE_BATCH];
    struct block_owner owners[PURGE_BATCH];
    uint32_t position = 0;
    for (int result = 0, first = true; result == 0; first = false) {
        uint32_t count = PURGE_BATCH;
        result = bpf_map_lookup_batch(fd, first ? NULL : &position, &position, keys, owners, &count, NULL);
        for (uint32_t i = 0; i < count && (result == 0 || result == -ENOENT); i++)
            if (owners[i].time_ns < (uintptr_t)map_get(&set->ends, owners[i].pid))
                bpf_map_delete_elem(fd, &keys[i]);
    }
    map_deinit(&set->ends);
    set->ends = (struct map){0};
}

static struct error *note_mapping(void *has_memory, const struct mapping_report *mapping)
{
    (void)mapping;
    *(bool *)has_memory = true;
    return NULL;
}

/* The kernel knows a probe's process by its first thread, and takes the breakpoints out once that has exited. */
static struct error *check_first_thread(struct probed_set *set, struct probed_process *process)
{
    struct thread_status status;
    if (!proc_read_thread_status(process->pid, process->pid, &status) || status.state != 'Z')
        return NULL;
    bool has_memory = false;
    TRY(proc_read_maps(process->pid, note_mapping, &has_memory));
    if (!has_memory || ++process->headless_sweeps != 2) /* at the first, the others may be about to follow it */
        return NULL;
    uprobe_links_deinit(&process->links);
    process->links = (struct uprobe_links){0};
    __atomic_store_n(&bpf_sampler_control(set->sampler)->free_lost_ns, now_ns(set), __ATOMIC_RELAXED);
    return error_new("pid %u: its first thread has exited, and uprobes cannot follow the others", process->pid);
}

struct error *probed_set_sweep(struct probed_set *set)
{
    CLEANUP(id_list_deinit) struct id_list ended = {0};
    MAP_EACH(entry, &set->processes)
        TRY_ALLOC(!has_ended(entry->value) || VECTOR_PUSH(&ended.ids, (uint32_t)entry->key));
    VECTOR_EACH(pid, &ended.ids) {
        process_destroy(map_remove(&set->processes, *pid));
        TRY(probed_set_note_end(set, *pid, now_ns(set)));
    }
    if (set->ends.count)
        purge_blocks(set);
    MAP_EACH(entry, &set->processes)
        TRY(check_first_thread(set, entry->value));
    return NULL;
}
