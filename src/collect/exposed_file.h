/*
 * A path in /proc by which the user's other programs can open a descriptor of dwell's. They may not look into a process
 * that has capabilities from its file, so in that case a child without any holds the descriptor, and ends with dwell.
 */
#pragma once

#include <sys/types.h>

#include "process/proc.h"

/* A zeroed one is not exposed. */
struct exposed_file {
    char path[PROC_PATH_BYTES + 16];
    pid_t keeper_pid; /* or 0 */
    int keeper_fd;
};

/* The descriptor stays the caller's, and must stay open. */
MUST_CHECK struct error *exposed_file_init(struct exposed_file *file, int fd);
void exposed_file_deinit(struct exposed_file *file);
