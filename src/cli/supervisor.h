/* What the commands that record share: the signals that stop them, and the life of a program that they launch. */
#pragma once

#include <signal.h>

#include "collect/launch.h"

struct supervisor {
    struct launch launch;
    sigset_t stop_signals;
    int signal_fd;      /* readable once one of those has come; the caller closes it */
    int failure_status; /* to exit with if dwell fails */
};

struct supervisor supervisor_of(bool has_command);

/* Sets dwell's limits and catches the signals. The command must have been forked already, to inherit none of this. */
MUST_CHECK struct error *supervisor_prepare(struct supervisor *supervisor);

/* The part of that which `struct inheritance` can undo for a command that is forked later. */
MUST_CHECK struct error *supervisor_catch_signals(struct supervisor *supervisor);

bool supervisor_is_signalled(const struct supervisor *supervisor);

/* Lets the command run, if there is one. */
MUST_CHECK struct error *supervisor_release_command(struct supervisor *supervisor);

/* From here on, a further Ctrl-C ends dwell itself. */
void supervisor_release_signals(struct supervisor *supervisor);

/* Releases the signals, and returns the command's status; 0 if there is none. */
int supervisor_wait(struct supervisor *supervisor, bool terminate);
