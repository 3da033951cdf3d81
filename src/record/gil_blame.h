/*
 * Blame for an interpreter's global lock. Its releases tell little: most waits for it time out and are tried again, a
 * release that nobody sleeps through is not seen, and one that is seen is where the holder stops working. But a sample
 * says whether its thread holds the lock. So each wait is charged to the holder's sample that is nearest in time.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* A thread of the profile with its stack. */
struct gil_holder {
    uint32_t thread, stack; /* the thread is 0 for none */
    uint16_t flags;         /* of the sample */
};

struct gil_sighting {
    uint64_t begin_ns, end_ns; /* the same for a tick; otherwise the holder was off the CPU */
    struct gil_holder holder;
    bool goes_on, extends; /* of a holder's wait that comes in pieces; only the first has the stack */
};

struct gil_wait {
    uint64_t begin_ns, length_ns, weight_ns;
    uint32_t subject;
    struct gil_holder waker; /* who is charged if no sample is near */
};

/* Holds for one profile, whose clock it uses. Zeroed but for the first three, it is empty. */
struct gil_blame {
    struct profile *profile;
    uint32_t metric;
    uint64_t period_ns;
    struct map locks; /* those that have been waited for, or slept with */
};

/* Drops the waits that have not been charged. */
void gil_blame_deinit(struct gil_blame *blame);

/* Sightings come in the order of their ends. */
MUST_CHECK struct error *gil_blame_add_sighting(struct gil_blame *blame, uint32_t pid, uint64_t address,
                                                struct gil_sighting sighting);

/* The wait is charged once a sighting from after it has come. */
MUST_CHECK struct error *gil_blame_add_wait(struct gil_blame *blame, uint32_t pid, uint64_t address,
                                            struct gil_wait wait);

/* No more sightings will come from this process. */
MUST_CHECK struct error *gil_blame_end_process(struct gil_blame *blame, uint32_t pid);
