/* Where the periods of a loop begin and end, counting from the start of the recording. */
#pragma once

#include "base/compiler.h"

struct schedule {
    uint64_t first_ns, length_ns; /* of period 0, and of each later one; 0 if there is no loop */
    uint64_t duration_ns;         /* if not 0, the period that reaches this takes in what little comes after */
};

static inline uint64_t schedule_period_at(const struct schedule *schedule, uint64_t time_ns)
{
    time_ns = schedule->duration_ns ? MIN(time_ns, schedule->duration_ns - 1) : time_ns;
    if (!schedule->length_ns || time_ns < schedule->first_ns)
        return 0;
    return 1 + (time_ns - schedule->first_ns) / schedule->length_ns;
}

static inline uint64_t schedule_start_of(const struct schedule *schedule, uint64_t period)
{
    return period ? schedule->first_ns + (period - 1) * schedule->length_ns : 0;
}

/* The end of the period that has `time_ns`; UINT64_MAX for the last. */
static inline uint64_t schedule_next_end(const struct schedule *schedule, uint64_t time_ns)
{
    uint64_t end_ns = schedule_start_of(schedule, schedule_period_at(schedule, time_ns) + 1);
    bool is_last = !schedule->length_ns || (schedule->duration_ns && end_ns >= schedule->duration_ns);
    return is_last ? UINT64_MAX : end_ns;
}
