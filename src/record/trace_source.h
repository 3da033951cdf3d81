/* The kernel's tracepoints as a source for a journal: a private instance, and all that reads it. */
#pragma once

#include "record/journal.h"
#include "record/target.h"
#include "record/trace_builder.h"

struct trace_source;

struct trace_source_settings {
    const struct trace_request *request;
    const struct target *target; /* everything, a command, or pids */
    uint32_t command_pid;        /* a child that has not yet run its program, or 0 */
    size_t cpu_buffer_bytes;     /* 0 for the default */
    struct warnings *notes;      /* what the user should know before tracing begins */
};

/* Gets ready, with tracing off. Whatever the settings point to must outlive the source. */
MUST_CHECK struct error *trace_source_create(const struct trace_source_settings *settings, struct trace_source **ret);

/* Removes the instance. */
void trace_source_destroy(struct trace_source *source);
DEFINE_CLEANUP(struct trace_source, trace_source_destroy)

/* The journal must be destroyed first. */
struct journal_source trace_source_for_journal(struct trace_source *source);

/* Before the journal starts, and before it finishes. */
MUST_CHECK struct error *trace_source_start(struct trace_source *source);
MUST_CHECK struct error *trace_source_stop(struct trace_source *source);

uint64_t trace_source_now_ns(const struct trace_source *source);

/* Of what the journal has been given. Any thread may call this. */
struct trace_counts trace_source_counts(struct trace_source *source);

/* Once the journal has finished: the schedulers that there were, or NULL if there was but one. */
const char *trace_source_scheduler_changes(const struct trace_source *source);
