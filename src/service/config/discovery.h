/* The labels of one process, each read from /proc only when it is asked for. */
#pragma once

#include "process/proc.h"
#include "service/label_set.h"

#define LABEL_PID "__process_pid__"
#define LABEL_CONTAINER "__container_id__"

enum fact {
    FACT_PID,
    FACT_EXE,
    FACT_CWD,
    FACT_COMMAND_LINE,
    FACT_UID,
    FACT_USERNAME,
    FACT_CONTAINER,
    FACT_CGROUP_LINES,
    FACT_COMM, /* from here on, they are dwell's own */
    FACT_CGROUP,
    FACT_UNIT,
    FACT_SERVICE,
    FACT_COUNT,
};

#define FACT_BIT(fact) (1U << (fact))
#define ALL_FACTS (FACT_BIT(FACT_COUNT) - 1)
#define ALLOY_FACTS (FACT_BIT(FACT_COMM) - 1)

const char *fact_label(enum fact fact);

struct process_file {
    struct buffer contents;
    bool was_read;
};

struct discovered {
    const char *proc_root;
    uint32_t pid, parent_pid;
    char folder[PROC_PATH_BYTES]; /* its own; or, once it has gone, its parent's or "" */
    bool knows_program;           /* the folder has its command line and name */
    struct process_file cgroup, arguments;
    struct buffer values[FACT_COUNT];
    unsigned known; /* of FACT_BIT */
};

/*
 * Takes the arguments of config_choose(), and a folder that stands in for /proc, or NULL. False if there is no program
 * to profile: a kernel thread, or a process that has left no trace. `process` must be deinitialised either way.
 */
bool discovered_init(struct discovered *process, const char *proc_root, uint32_t pid, uint32_t parent_pid,
                     const char *executable);
void discovered_deinit(struct discovered *process);

/* Says that it was a fork: if it has gone, a parent that still runs the same program stands in for it. */
void discovered_as_fork(struct discovered *process);

/* Empty where it cannot be had. The text is the process's, and is followed by a NUL. */
MUST_CHECK struct error *discovered_get(struct discovered *process, enum fact fact, struct text *ret);
