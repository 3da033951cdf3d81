/* What the parts of the trace model share. */
#pragma once

#include "profile/trace.h"

struct trace_indexes {
    struct index tasks;              /* by tid, to a row of `last_rows` */
    VECTOR(uint32_t) last_rows;      /* of the trace's tasks, to which every change is appended until it is finished */
    VECTOR(struct trace_gap) blinds; /* the gaps, joined where they touch, for each CPU and TRACE_ANY_CPU; in order */
};

/* By time. Events of one time keep their order. */
MUST_CHECK struct error *trace_sort_events(struct trace *trace);

/* Learns what the sorted events and the profile's threads tell of tasks, and leaves one row for each, in order. */
MUST_CHECK struct error *trace_finish_tasks(struct profile *profile);
