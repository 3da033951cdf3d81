/* Which of a machine's events the caller can count, found by opening each. */
#pragma once

#include "pmu/catalog.h"

struct survey_row {
    struct catalog_entry entry;
    char unit[32];
    bool is_user_only, is_machine_wide;
    struct error *obstacle; /* NULL if it can be counted */
};

/* Zeroed, it is empty. */
struct survey {
    VECTOR(struct survey_row) rows;             /* by kind */
    struct error *no_hardware, *no_tracepoints; /* why, or NULL */
    const char *no_vendor_names;                /* likewise */
};

/*
 * `pattern` is NULL, the name of a kind, a glob, or else part of a name. Tracepoints are not opened one by one, since
 * closing one takes the kernel tens of milliseconds: the privileges for them are tried instead.
 */
MUST_CHECK struct error *survey_take(struct survey *survey, struct pmu_machine *machine, const char *pattern);
void survey_deinit(struct survey *survey);

/* Opens the group's counters together, disabled, and closes them. NULL if that works, and otherwise why not. */
MUST_CHECK struct error *survey_try_group(struct pmu_machine *machine, const struct pmu_group *group,
                                          bool *is_user_only_ret);
