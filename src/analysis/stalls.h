/* Threads that were last seen waiting for a lock's owner or joining a thread, by what they are all stuck behind. */
#pragma once

#include "analysis/wait_groups.h"

enum stall_kind {
    STALL_DEADLOCK,   /* a cycle of waits that have no timeout */
    STALL_DEAD_OWNER, /* a lock whose owner is gone */
    STALL_HELD,       /* a lock that has long been held, by a thread that may yet release it */
};

struct stall {
    enum stall_kind kind;
    uint32_t id;
    size_t first_member, member_count; /* of a deadlock: each waits for the next, and the last for the first */
    uint32_t subject, owner_tid;       /* of the others */
    uint32_t owner;                    /* a task, or NO_TASK if it was not recorded */
    uint64_t since_ns;                 /* when the cycle closed, or the longest wait began */
    uint64_t until_ns;
    bool began_earlier, selected;
};

/* A zeroed table may be given to stall_table_deinit(). */
struct stall_table {
    VECTOR(struct stall) stalls; /* those that a selected thread has part in; by kind, then longest first */
    VECTOR(const struct span *) members;
    struct wait_groups behind; /* of each stall: role, site, state; all that wait for it but its members */
    uint32_t *stalled;         /* for each task, 1 + the id of the stall that it is a member of or behind; or 0 */
};

MUST_CHECK struct error *stall_table_init(struct stall_table *table, const struct timeline *timeline);
void stall_table_deinit(struct stall_table *table);

static inline bool span_is_stalled(const struct stall_table *table, const struct timeline *timeline,
                                   const struct span *span)
{
    return table->stalled[span->task] && span == timeline->tasks.items[span->task].standing;
}
