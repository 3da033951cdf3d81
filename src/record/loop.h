/*
 * Deals a recording out to a file for each period. Sampling never pauses. Since waits and blocks are reported late, a
 * period's file stays open for a second beside the next, and everything goes to the files that its time belongs to.
 */
#pragma once

#include "profile/profile.h"
#include "record/schedule.h"

struct loop;

/* Called on the journal's thread, in the order of the periods. */
struct period_files {
    /* The descriptor and the path must last until the file is closed. */
    struct error *(*open)(void *context, uint64_t start_unix_ns, void **file_ret, int *fd_ret, const char **path_ret);
    void (*close)(void *context, void *file); /* it is whole, unless the recording has failed */
    void *context;
};

MUST_CHECK struct error *loop_create(struct schedule schedule, struct period_files files, struct loop **ret);
void loop_destroy(struct loop *loop);
DEFINE_CLEANUP(struct loop, loop_destroy)

/* Takes what a single file would be given. The `detail` of a TALLY_LIFETIME is its period in the schedule. */
MUST_CHECK struct error *loop_add(struct loop *loop, const struct profile *news);

/* The next news has tables of its own. */
MUST_CHECK struct error *loop_restart(struct loop *loop);

/* Whether a period has begun that has no file yet. */
bool loop_is_behind(const struct loop *loop, uint64_t now_ns);

/* Whether there is a period of which all has been reported by `now_ns`. */
bool loop_has_settled(const struct loop *loop, uint64_t now_ns);

/* Marks the files of those periods as whole, and closes them. UINT64_MAX settles all. */
MUST_CHECK struct error *loop_close_settled(struct loop *loop, uint64_t now_ns);
