/* Pyroscope's profile types, "KIND:SAMPLE_TYPE:SAMPLE_UNIT:PERIOD_TYPE:PERIOD_UNIT", and dwell's metrics for them. */
#pragma once

#include "profile/profile.h"

#define PROFILE_TYPE_CPU "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

/* Refers to the id that it was parsed from. */
struct profile_type {
    struct text kind, sample_type, sample_unit, period_type, period_unit;
};

/* A sixth part is ignored. Errors are REFUSAL_INVALID. */
MUST_CHECK struct error *profile_type_parse(struct text id, struct profile_type *ret);

/* What dwell calls it: "cpu", "wall", "wait", "alloc", "allocations", "live"; otherwise its sample type. */
struct text profile_type_metric(const struct profile_type *type);

/* The unit of that metric, and what a value of the type is multiplied by to be in it: 1,000 for microseconds. */
enum metric_unit profile_type_unit(const struct profile_type *type, double *factor_ret);

/* Whether a value is a level, such as bytes in use, which is averaged over time where others are summed. */
bool profile_type_is_level(const struct profile_type *type);
