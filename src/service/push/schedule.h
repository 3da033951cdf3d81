/*
 * Which profile of a spool is pushed next, and when. It reads no clock and does no I/O of its own.
 *
 * A failure may be the receiver's or the profile's, and one reply does not tell which. So there are two back-offs. The
 * endpoint's grows while nothing new gets through, and holds up everything. A profile that has failed is set aside with
 * one of its own, behind those that have not been tried, and is given up only if it keeps failing while others pass.
 */
#pragma once

#include "base/clock.h"
#include "service/push/spool.h"
#include "service/push/verdict.h"

/* These cap the endpoint's own longest back-off. One request in such a time is less than the receiver gets when well.
 */
#define SCHEDULE_MAX_UNREACHABLE_NS (5 * SECOND_NS)
#define SCHEDULE_MAX_BACKOFF_NS (30 * SECOND_NS)
#define SCHEDULE_MAX_RETRY_AFTER_NS (600 * SECOND_NS)

enum {
    SCHEDULE_MAX_STRIKES = 16
};

struct attempt {
    struct spool_ticket ticket;
    uint64_t due_ns;
    uint64_t accepted_then; /* the schedule's count at its last failure */
    uint32_t failures;
    uint32_t strikes; /* failures that came after another profile had been accepted */
};

/* The first three members are set, and the rest zeroed. */
struct schedule {
    const struct endpoint *endpoint;
    struct spool *spool;
    uint64_t seed;
    VECTOR(struct attempt) set_aside;
    uint64_t accepted;
    uint32_t streak;                    /* of the endpoint's failures */
    uint64_t resume_ns, asked_until_ns; /* the ends of its back-off, and of its Retry-After */
};

void schedule_deinit(struct schedule *schedule);

/* True with a profile that is to be pushed now. Otherwise `*wake_ns_ret` is when to ask again, or UINT64_MAX. */
MUST_CHECK bool schedule_next(struct schedule *schedule, uint64_t now_ns, struct attempt *ret, uint64_t *wake_ns_ret);

/* Ends an attempt. True if the profile is done with, and is to be removed from the spool. */
MUST_CHECK bool schedule_settle(struct schedule *schedule, struct attempt attempt, enum verdict verdict,
                                uint64_t retry_after_ns, uint64_t now_ns);

/* Ends every back-off, but not a Retry-After. */
void schedule_hurry(struct schedule *schedule);
