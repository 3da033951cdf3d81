/* The part of `dwell report` that is for traces. */
#pragma once

#include "cli/output.h"
#include "render/trace/tables.h"

/* What was asked for, as it was typed. */
struct trace_request {
    const char *table; /* NULL for the overview */
    const char *by, *event, *source;
    const struct selection *selection;
    size_t limit;
    bool json;
};

/* Adds the answer to `page`, some of which it may have written to `output` already. */
MUST_CHECK struct error *report_trace(const struct profile *profile, const struct trace_request *request,
                                      struct page *page, struct output *output);
