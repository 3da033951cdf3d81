/* What picks the processes of a recording that goes on for ever. */
#pragma once

#include "base/error.h"

/* A process that was there at the start, has been forked, has run a program, or is being asked about again. */
struct candidate {
    uint32_t pid, parent_pid; /* the second is 0 if the fork was not seen */
    uint64_t time_ns;         /* since the recording began; the answer holds from then until the next for this pid */
    const char *executable;   /* for a process that may be gone by now, or run another; or NULL */
    bool is_fork;             /* it still ran its parent's program */
};

/*
 * It is asked about a process before any of its samples is recorded, but perhaps never about a brief one that has none.
 * The calls come one at a time, mostly on the recorder's thread.
 */
struct process_chooser {
    struct error *(*choose)(void *context, const struct candidate *candidate, bool *wanted_ret); /* or NULL */
    void (*note_exit)(void *context, uint32_t pid, uint64_t time_ns); /* of one that was ever wanted */
    void *context;
};
