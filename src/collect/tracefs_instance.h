/* A tracing instance of dwell's own: buffers and settings apart from the machine's, on the clock of perf's events. */
#pragma once

#include "collect/tracefs.h"

struct tracefs_instance {
    int root_fd; /* the caller's */
    int fd;      /* its folder */
    int hold_fd;
    char path[64]; /* from the root; "" if there is none to remove */
};

#define NO_TRACEFS_INSTANCE ((struct tracefs_instance){.fd = -1, .hold_fd = -1})

/* Removes those of dwell's instances whose owners have died, and returns how many there were. */
size_t tracefs_remove_leftovers(int root_fd);

/* It is switched off, and switches itself off if the process dies. It must be deinitialised even on failure. */
MUST_CHECK struct error *tracefs_instance_init(struct tracefs_instance *instance, int root_fd, size_t cpu_buffer_bytes);

/* Removes it. All of its files must have been closed. */
void tracefs_instance_deinit(struct tracefs_instance *instance);

MUST_CHECK struct error *tracefs_instance_switch(const struct tracefs_instance *instance, bool on);
MUST_CHECK struct error *tracefs_instance_enable(const struct tracefs_instance *instance,
                                                 const struct tracepoint *point, bool on);

/* NULL clears it. If the kernel refuses the filter, the error's message is its complaint alone. */
MUST_CHECK struct error *tracefs_instance_filter(const struct tracefs_instance *instance,
                                                 const struct tracepoint *point, const char *filter);

/* Keeps to these threads, to those given before, and to all that they start. Ids are the initial PID namespace's. */
MUST_CHECK struct error *tracefs_instance_follow(const struct tracefs_instance *instance, const uint32_t *tids,
                                                 size_t count);
