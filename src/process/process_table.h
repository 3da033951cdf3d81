/* The processes and threads that are being followed, by their ids in dwell's PID namespace. */
#pragma once

#include "base/map.h"
#include "process/address_space.h"
#include "process/proc.h"

struct thread {
    uint32_t pid;
    char name[TASK_NAME_BYTES];
    uint64_t exited_ns; /* or 0 */
};

struct process {
    uint32_t pid, parent_pid;
    char name[TASK_NAME_BYTES];
    struct address_space space;
    uint64_t exited_ns; /* when one of its threads last exited, or 0 */

    /* For the caller. A child inherits `space_known` and `sampled`. */
    bool space_known; /* otherwise it has yet to be read from /proc */
    bool sampled;
    bool runtimes_known;        /* its mappings have been looked through for them, since the last was added */
    bool launching;             /* dwell's own child, before its exec */
    uint64_t space_id;          /* the kernel's, once a sample has shown it */
    uint32_t thread_count;      /* 0 unless all have been seen to start */
    uint64_t edition;           /* of its names and code, among those of all processes; 0 once they have changed */
    uint64_t unhooked_since_ns; /* the time of its exec, until the allocation hook has been heard from; or 0 */
};

/* A zeroed table is empty. */
struct process_table {
    struct map processes, threads;
    bool is_past; /* the ids are from a file, so /proc is never asked */
};

void process_table_deinit(struct process_table *table);

struct process *process_table_find(const struct process_table *table, uint32_t pid);

/* These add what is not there, with its name from /proc. */
MUST_CHECK struct error *process_table_get(struct process_table *table, uint32_t pid, struct process **ret);
MUST_CHECK struct error *process_table_get_thread(struct process_table *table, const struct process *process,
                                                  uint32_t tid, struct thread **ret);

/* Records a new thread of `parent`, or a new process if `pid` is not the parent's. */
MUST_CHECK struct error *process_table_fork(struct process_table *table, struct process *parent, uint32_t parent_tid,
                                            uint32_t pid, uint32_t tid);

MUST_CHECK struct error *process_table_rename(struct process_table *table, struct process *process, uint32_t tid,
                                              const char *name);

/* An exiting thread is still sampled for a while, so this only notes the time. */
void process_table_exit(struct process_table *table, struct process *process, uint32_t tid, uint64_t time_ns);

void process_table_remove(struct process_table *table, uint32_t pid);

/* Forgets the threads that exited before `before_ns`, and the processes that are gone with them. */
void process_table_sweep(struct process_table *table, uint64_t before_ns);
