/*
 * For readers: a lane is one CPU's part of one ring buffer. It takes events on the tracing clock, and works out the
 * gaps between them.
 */
#pragma once

#include "base/input.h"
#include "profile/trace.h"

enum {
    LANES_MAX_CPUS = 8192, /* the most that Linux can be built for */
    LANES_MAX = 65536,
};

/* What the file says of the time before a lane's first event. */
enum lane_start {
    LANE_START_UNKNOWN,
    LANE_START_QUIET,
    LANE_START_OVERWRITTEN,
};

struct lane {
    uint16_t cpu;
    enum lane_start start;
    uint64_t overwritten; /* before its first event; 0 if that is not known */
    uint64_t events, first_ns, last_ns, longest_silence_ns;
    bool is_losing;       /* a gap is open, which its next event ends */
    uint64_t lost_events; /* in that gap */
};

struct lanes {
    struct profile *profile;
    VECTOR(struct lane) all;
    uint64_t unplaced_losses; /* events that are known to be lost, but are in no gap's count */
};

void lanes_deinit(struct lanes *lanes);

/* The new lane is the last of `all`. */
MUST_CHECK struct error *lanes_add(struct lanes *lanes, uint64_t cpu);

MUST_CHECK struct error *lane_add_event(struct lane *lane, struct trace *trace, uint16_t type, uint64_t time_ns,
                                        struct text record);

/* Events are missing after the lane's last. `count` is 0 if it is not known. */
void lane_lose(struct lane *lane, uint64_t count);

/* Closes the gaps, makes the first event time 0, and finishes the trace. An error if it has no events. */
MUST_CHECK struct error *lanes_finish(struct lanes *lanes, struct input *input);

/* The error for a trace whose times are not in nanoseconds. `clock` says what they are in. */
NEW_ERROR struct error *lanes_refuse_clock(const char *clock);

static inline uint64_t add_counts(uint64_t a, uint64_t b)
{
    return a + MIN(b, UINT64_MAX - a);
}
