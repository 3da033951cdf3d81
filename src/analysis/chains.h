/*
 * Why threads waited, traced to the threads at the ends of their chains, and which of those held others up.
 * docs/waits.md gives the method and its limits.
 */
#pragma once

#include "analysis/chain_walk.h"
#include "analysis/stalls.h"

/* A zeroed table may be given to chain_table_deinit(). All are sorted. */
struct chain_table {
    /* In these the weight is time held up, in which threads that wait side by side at one site count once.
     * That of a root is its largest for any one role; the others add up all roles. */
    struct wait_groups
        roots; /* role, and either STATE_RUNNING, runnable included, or a cause and a site of one frame */
    struct wait_groups places;        /* of each root: state and site, which is of one frame if it is running */
    struct wait_groups root_subjects; /* of each root: subject */
    struct wait_groups victims;       /* of each root: role, site, state; `threads` is of all that waited there */
    struct wait_groups vias;          /* of each victim: the role of the thread that waited for the root itself, or 0 */

    /* In these it is thread time. Waits for a CPU or a lock, and those that are in a stall, are left out. */
    struct wait_groups others;   /* role, site, state: the waits that are neither mostly a root nor its victims */
    struct wait_groups reasons;  /* of each of those: role and state, of the ends of its chains */
    struct wait_groups standing; /* role, site, state: waits that were unfinished after half of the recording */
    struct wait_groups subjects; /* of each of those: subject */
};

MUST_CHECK struct error *chain_table_init(struct chain_table *table, struct timeline *timeline,
                                          const struct stall_table *stalls);
void chain_table_deinit(struct chain_table *table);
