/* Which tracepoints to record: from patterns, filters and presets to what this kernel has. */
#pragma once

#include "base/warnings.h"
#include "collect/tracefs_instance.h"

struct trace_wish {
    const char *pattern;  /* see tracepoint_matches() */
    struct buffer filter; /* empty for none */
    bool excludes;
};

/* Zeroed, it is empty. */
struct trace_request {
    VECTOR(struct trace_wish) wishes;
    VECTOR(const struct trace_preset *) presets;
    bool ignores_missing;
};

void trace_request_deinit(struct trace_request *request);
MUST_CHECK struct error *trace_request_preset(struct trace_request *request, struct text name);

struct chosen_point {
    struct tracepoint point;
    bool is_wanted; /* otherwise it is on only to tell dwell of threads, and stays out of the file */
    struct buffer format;
};

/* Zeroed, it is empty. */
struct trace_choice {
    VECTOR(struct chosen_point) points;
    bool is_filtered;
    bool filters_tasks;         /* so that dwell does not hear of every birth and renaming */
    struct tracepoint_list all; /* has the names */
};

/* Enables what is asked for in the instance, with its filters. `notes` gets what the user should know of that. */
MUST_CHECK struct error *trace_choice_make(struct trace_choice *choice, const struct trace_request *request,
                                           const struct tracefs_instance *instance, struct warnings *notes);
void trace_choice_deinit(struct trace_choice *choice);
