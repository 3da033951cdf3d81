/* The names and units of pprof's and OTLP's value types, to and from dwell's metrics. */
#pragma once

#include "profile/profile.h"

/* pprof has only integers, so counts with fractions are written in this unit. */
#define MILLIONTHS "millionths"

struct value_type {
    struct text name; /* dwell's, where the meaning is one of its own */
    enum metric_unit unit;
    double multiplier, divisor; /* from the file's unit to that one */
    bool unit_is_known;         /* if not, it is taken for a count */
};

struct value_type value_type_of(struct text name, struct text unit);

/* What pprof's tools call a metric, such as "inuse_space" for "live". */
struct text value_type_name(struct text metric, enum metric_unit unit);
