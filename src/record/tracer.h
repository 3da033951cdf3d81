/* One trace, from a target to a file: tracepoints alone, or with a recorder's samples and waits on the same clock. */
#pragma once

#include "record/recorder.h"
#include "record/trace_source.h"

struct tracer;

struct tracer_settings {
    const struct trace_request *request;
    size_t cpu_buffer_bytes; /* 0 for the default */
    struct warnings *notes;  /* what the user should know before tracing begins */
    bool profiles;
    struct recorder_settings recording; /* unless it profiles: only the target, the endings and the output count */
};

struct tracer_progress {
    struct recorder_progress recording;
    struct trace_counts counts;
};

/* These are used as the recorder's are. */
MUST_CHECK struct error *tracer_create(const struct tracer_settings *settings, struct tracer **ret);
void tracer_destroy(struct tracer *tracer);
DEFINE_CLEANUP(struct tracer, tracer_destroy)

MUST_CHECK struct error *tracer_start(struct tracer *tracer);
MUST_CHECK struct error *tracer_advance(struct tracer *tracer, struct tracer_progress *ret);
MUST_CHECK struct error *tracer_finish(struct tracer *tracer, struct tracer_progress *progress);
