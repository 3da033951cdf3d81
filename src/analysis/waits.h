/* All that `dwell waits` shows. */
#pragma once

#include "analysis/chains.h"
#include "analysis/locks.h"

/* Refers to its profile, which must outlive it. A zeroed one may be given to wait_analysis_deinit(). */
struct wait_analysis {
    struct timeline timeline;
    struct stall_table stalls;
    struct lock_table locks;
    struct chain_table chains;
    struct wait_groups files;      /* subject, state: waits for files, sockets and pipes */
    struct wait_groups file_sites; /* of each of those: site */
};

/* `locks` is a regular expression for the locks to keep, or NULL. */
MUST_CHECK struct error *wait_analysis_init(struct wait_analysis *analysis, const struct profile *profile,
                                            const struct selection *selection, const char *locks);
void wait_analysis_deinit(struct wait_analysis *analysis);

/* Whether nothing happened: no thread was seen to run, and no wait began or ended. */
static inline bool wait_analysis_is_still(const struct wait_analysis *analysis)
{
    return analysis->timeline.running == 0 && !analysis->chains.others.rows.count && !analysis->chains.roots.rows.count;
}

/* What the owner of a stall's lock was doing when last seen, and on which `stack`. Its `task` is NO_TASK if that is not
 * known. */
struct chain_end stall_owner_activity(const struct timeline *timeline, const struct stall *stall);
