/* The process that writes a map or a jitdump: where it sees its files, and whose they may be. */
#pragma once

#include <sys/stat.h>

#include "process/proc.h"

struct jit_writer {
    uint32_t pid, inner_pid; /* the second is what it calls itself */
    int root_fd;
    uid_t users[4];    /* real, effective, saved and for files */
    uid_t first_user;  /* for files, when dwell first looked */
    uint64_t start_ns; /* no later than its start, on the clock of the events */
    int64_t offset_ns; /* by which its CLOCK_MONOTONIC is ahead of that */
    int64_t own_offset_ns;
    bool was_alive; /* otherwise it is taken to have been dwell's like, and brief */
};

void jit_writer_init(struct jit_writer *writer, uint32_t pid);
void jit_writer_deinit(struct jit_writer *writer);

/* These are on the clock of the events. */
uint64_t jit_writer_now_ns(const struct jit_writer *writer);
uint64_t jit_writer_modified_ns(const struct jit_writer *writer, const struct stat *file);

/* Whether a file is the process's own, or root's. */
bool jit_writer_may_own(struct jit_writer *writer, const struct stat *file);

/* Whether a file is the process's own and of its time. No other is removed, since the process chooses where dwell
 * looks. */
bool jit_writer_made(const struct jit_writer *writer, const struct stat *file);

/* Whether a file was last written before the process began. */
bool jit_writer_is_newer_than(const struct jit_writer *writer, const struct stat *file);

/* An O_PATH handle for the folder that holds `path` as the process sees it, or -1. */
int jit_writer_open_parent(const struct jit_writer *writer, const char *path);
