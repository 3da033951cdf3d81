/*
 * The time by which data ages. It starts at the wall clock's, and then moves only as time passes, so that a wall clock
 * that jumps ahead cannot expire anything. While the store is closed there is only the wall clock to go by, and that is
 * believed up to a limit.
 */
#pragma once

#include "service/store/store.h"

struct moment {
    uint64_t steady_ns, wall_ns;
};

struct steady_clock {
    uint64_t (*read)(void *context, clockid_t clock);
    void *context;
    uint64_t offset_ns; /* from CLOCK_BOOTTIME */
};

/* Goes on from `last`, which is zero for a new store. */
struct steady_clock steady_clock_resume(const struct store_settings *settings, struct moment last);

struct moment steady_clock_now(const struct steady_clock *clock);

/* How long ago a time of the wall clock's was, by whichever clock makes it less. */
static inline uint64_t moment_age_ns(struct moment now, uint64_t unix_ns)
{
    uint64_t now_ns = MIN(now.steady_ns, now.wall_ns);
    return now_ns > unix_ns ? now_ns - unix_ns : 0;
}
