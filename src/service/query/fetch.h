/* From the metric that a user names to the server's profile types, and their profile or totals. */
#pragma once

#include "service/query/remote.h"

/* A zeroed choice may be given to choice_deinit(). */
struct choice {
    VECTOR(const char *) types; /* ids; several only where they are one measure under different names */
    struct text metric;
    enum metric_unit unit;
    bool is_level;
    struct remote_list found; /* owns the texts */
};

/*
 * `wanted` is a metric, a sample type, or a type's id; or NULL for CPU time, failing that wall time or the only type
 * that there is. If the scope has nothing of it, the error tells what there is.
 */
MUST_CHECK struct error *choice_init(struct choice *choice, struct remote *remote, const struct scope *scope,
                                     const char *wanted);
void choice_deinit(struct choice *choice);

/* The error for a scope that has no data, which tells what the server has instead. */
NEW_ERROR struct error *fetch_explain_nothing(struct remote *remote, const struct scope *scope);

MUST_CHECK struct error *fetch_profile(struct remote *remote, const struct scope *scope, const struct choice *choice,
                                       struct warnings *warnings, struct profile **ret);
