/*
 * The labels that one profiler has given each process, over time. A process changes them when it runs another program
 * or is judged again, and its pid may pass to another, all before the samples of that time are divided.
 */
#pragma once

#include "base/map.h"
#include "profile/wait.h"
#include "service/label_set.h"

/* A zeroed roster is empty. */
struct roster {
    struct map members; /* by pid */
    struct map labels;  /* by hash */
};

void roster_deinit(struct roster *roster);

/* A stretch of time under one set of labels. Equal sets have one address, which only roster_forget() invalidates. */
struct stint {
    struct time_range range;
    const struct label_set *labels;
};

/* From `time_ns` on, the pid has a copy of these labels; or none, if they are NULL or if this fails. */
MUST_CHECK struct error *roster_assign(struct roster *roster, uint32_t pid, uint64_t time_ns,
                                       const struct label_set *labels);

/* The labels outlast the exit, since the kernel has still to take the process apart. */
void roster_note_exit(struct roster *roster, uint32_t pid, uint64_t time_ns);

/* Notes the exits that went unannounced. */
void roster_sweep(struct roster *roster, uint64_t now_ns, bool (*has_gone)(uint32_t pid));

/* A process's stints in order, from the first that ends after `time_ns`. Valid until the roster changes. */
const struct stint *roster_find(const struct roster *roster, uint32_t pid, uint64_t time_ns, size_t *count_ret);

/* Drops what no sample at or after `time_ns` can need. */
void roster_forget(struct roster *roster, uint64_t time_ns);

/* How many processes have labels and have not exited. */
size_t roster_count_running(const struct roster *roster);
