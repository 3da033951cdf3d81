/* How promptly a recording reports, and how much memory it gives to what. A continuous one is slower and smaller. */
#pragma once

#include "base/clock.h"

/* A survey reports the waits that have gone on for this long. */
#define SURVEYED_WAIT_NS (200 * MILLISECOND_NS)

struct pace {
    uint64_t batch_ns;
    uint64_t survey_ns;      /* whole batches */
    size_t file_pages_bytes; /* pages read from binaries are only cached, but count as dwell's own until given back */
    size_t table_bytes;      /* of the profile's interned tables, which then begin anew */
};

/* Waits that go on are written as they do, so that a killed recorder loses little of them. */
#define PROMPT_PACE ((struct pace){250 * MILLISECOND_NS, 500 * MILLISECOND_NS, 32 * MIB, 8 * MIB})

/* For a recording that is only looked at once in `period_ns`. */
static inline struct pace pace_for_period(uint64_t period_ns)
{
    uint64_t batch_ns = MIN(MAX(period_ns / 8, PROMPT_PACE.batch_ns), SECOND_NS);
    uint64_t batches = MIN(MAX(period_ns / 3 / batch_ns, 2), 5);
    return (struct pace){batch_ns, batches * batch_ns, 4 * MIB, 2 * MIB};
}

/* The clock is a CPU's and not a thread's, so at a round rate it keeps step with a program's own timers. */
static inline bool rate_keeps_step(uint64_t hz)
{
    return hz % 10 == 0 || hz % 25 == 0;
}

/* A wait that goes on is reported late: only what is this much older than a batch is known in full. */
static inline uint64_t pace_wait_lag_ns(struct pace pace)
{
    return pace.survey_ns + SURVEYED_WAIT_NS + 50 * MILLISECOND_NS;
}
