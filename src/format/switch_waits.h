/* For readers: waits from the times at which threads left the CPU and came back. Calls come in order of time. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

enum departure_state {
    DEPARTED_BLOCKED,
    DEPARTED_STOPPED,
    DEPARTED_PREEMPTED,
    DEPARTED_NEW, /* it has been created, and has yet to run */
    DEPARTED_DEAD,
};

struct departure {
    uint64_t time_ns;
    uint32_t thread; /* a row */
    uint32_t stack;  /* a row, or 0 if it is not known */
    size_t sample;   /* or else 1 + the row of a sample that will have the stack by the end; or 0 */
    enum departure_state state;
};

/* Zeroed but for the first two. */
struct switch_waits {
    struct profile *profile;
    bool sees_every_switch; /* of its threads, from time 0 on; otherwise one may come back unseen */

    uint64_t unended_count; /* of the waits that were left out, because their end was not seen */
    uint64_t gap_count;
    struct map threads; /* by id */
    VECTOR(struct found_wait) found;
};

void switch_waits_deinit(struct switch_waits *waits);

/* Gives the thread's next departure this stack and state, for a source that reports them just before it. */
MUST_CHECK struct error *switch_waits_expect(struct switch_waits *waits, struct departure departure);

MUST_CHECK struct error *switch_waits_leave(struct switch_waits *waits, struct departure departure);
void switch_waits_wake(struct switch_waits *waits, uint32_t tid, uint64_t time_ns);

/* `thread` is its row, which is needed only if this may be the first that is heard of it. */
MUST_CHECK struct error *switch_waits_return(struct switch_waits *waits, uint32_t tid, uint32_t thread,
                                             uint64_t time_ns);

/* Switches may have been lost, so the waits that are going on have no known end. */
void switch_waits_note_gap(struct switch_waits *waits);

/*
 * Once the profile has its names and its duration: adds the waits as derived samples of METRIC_WAIT, with the causes
 * that their stacks show, and sets `has_waits`. With `in_wall`, the samples of METRIC_CPU join them in METRIC_WALL.
 */
MUST_CHECK struct error *switch_waits_finish(struct switch_waits *waits, bool in_wall);

/* From the `prev_state` of sched:sched_switch. */
enum departure_state departure_state_of(uint64_t prev_state);
