/*
 * Reading /proc. Ids are always those of dwell's own PID namespace, even where /proc was mounted for an outer one and
 * numbers the same tasks differently.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
    TASK_NAME_BYTES = 16,
    PROC_PATH_BYTES = 96
};

struct file_identity {
    uint64_t device, inode;
    uint64_t generation; /* 0 where it is not known */
    uint64_t root;       /* the device of the process's root, if the rest is not enough; otherwise 0 */
};

/* An executable mapping, as the kernel describes it. */
struct mapping_report {
    uint64_t start, end, file_offset;
    struct file_identity identity; /* zero for memory without a file */
    const char *path;
};

struct id_list {
    VECTOR(uint32_t) ids;
};

void id_list_deinit(struct id_list *list);
void id_list_sort(struct id_list *list);
bool id_list_has(const struct id_list *sorted, uint32_t id);

/* Writes "/proc/N" for a process. False if it has gone. */
bool proc_folder(uint32_t pid, char path[PROC_PATH_BYTES]);

/* The same, but for a thread that still has the process's memory and root, since the first thread can exit early. */
bool proc_live_folder(uint32_t pid, char path[PROC_PATH_BYTES]);

/* These append. */
MUST_CHECK struct error *proc_list_processes(struct id_list *list);
MUST_CHECK struct error *proc_list_threads(uint32_t pid, struct id_list *list);

/* False, with `name` unchanged, if the thread has gone. */
bool proc_read_name(uint32_t pid, uint32_t tid, char name[TASK_NAME_BYTES]);

/* The process's name, or if the kernel has cut that short, the whole of it from the command line. */
bool proc_read_long_name(uint32_t pid, char *name, size_t size);

struct thread_status {
    char state;                   /* as ps shows it; 'X' if the thread has gone, and then the rest is not set */
    uint32_t inner_tid;           /* in its own PID namespace */
    char folder[PROC_PATH_BYTES]; /* in /proc */
};

/* False if /proc hides the thread. */
bool proc_read_thread_status(uint32_t pid, uint32_t tid, struct thread_status *ret);

bool proc_is_kernel_thread(uint32_t pid);

/* Whether all its threads have exited, though its parent may not have waited for it yet. */
bool proc_has_exited(uint32_t pid);

/* The process of which `tid` is a thread, or 0. */
uint32_t proc_process_of(uint32_t tid);

typedef struct error *mapping_visitor(void *context, const struct mapping_report *mapping);

/* Visits the executable mappings in the text of a maps file, which it overwrites. */
MUST_CHECK struct error *proc_parse_maps(char *text, uint64_t root_device, mapping_visitor *visit, void *context);

/* The same for a live process. One that has gone, or that dwell may not inspect, has none. */
MUST_CHECK struct error *proc_read_maps(uint32_t pid, mapping_visitor *visit, void *context);

/* How many threads the machine has, in all namespaces; 0 if that is not known. */
uint64_t proc_machine_threads(void);

/* The inode of dwell's PID namespace, or 0 if it is the initial one. */
uint32_t proc_own_pid_namespace(void);

/* A process's resident memory, with or without what it shares through tmpfs and the like; 0 if it has gone. */
uint64_t proc_resident_bytes(uint32_t pid, bool with_shared);

/* How much of dwell's resident memory is mapped from files. */
uint64_t proc_own_file_bytes(void);

/* How far dwell's time namespace puts CLOCK_MONOTONIC ahead of the kernel's. */
int64_t proc_own_clock_offset_ns(void);
