/* Starting the program to be profiled, with everything that dwell itself inherited, once the collector is ready. */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

struct launch {
    pid_t pid;     /* 0 when there is no child, or it has been waited for */
    int socket_fd; /* to the child, until its exec */
    const char *program;
};

/*
 * Forks a child that waits. Call this before changing signals or limits, and before there are threads. `streams` is
 * NULL, or has the three descriptors that are to be its standard ones. `variables` is NULL, or has
 * "NAME=VALUE" for its environment, up to a NULL.
 */
MUST_CHECK struct error *launch_prepare(struct launch *launch, char *const *command, const int *streams,
                                        char *const *variables);

/* What dwell changes in itself, and a child would inherit. */
struct inheritance {
    sigset_t blocked, ignored;
    struct rlimit files;
};

void inheritance_save(struct inheritance *inheritance);

/* As launch_prepare(), but at any time: the child goes back to what was saved. */
MUST_CHECK struct error *launch_prepare_with(struct launch *launch, char *const *command,
                                             const struct inheritance *inheritance);

/* Lets the child exec. If it cannot, the error's code is that of execvp(). */
MUST_CHECK struct error *launch_release(struct launch *launch);

/* Waits for the child and returns its status as a shell would. One that was not released ends without running. */
int launch_wait(struct launch *launch);
