/* The metrics of several files that are to be added up or compared: one name for CPU time, and what all of them have.
 */
#pragma once

#include "base/warnings.h"
#include "profile/profile.h"

/* What one file brought to a profile. */
struct metric_source {
    const char *name; /* for messages */
    struct profile *profile;
    size_t first_sample, end_sample;
    uint32_t frequency_hz;
    VECTOR(struct profile_metric) metrics; /* in the file's order, with strings of `profile` */
};

/* A zeroed set is empty. Sources that share a profile are adjacent, and have all of its samples between them. */
struct metric_sources {
    VECTOR(struct metric_source) list;
};

void metric_sources_deinit(struct metric_sources *sources);

/* Notes that `profile` is `file`, or that `file` was the last to be merged into it. `name` is not copied. */
MUST_CHECK struct error *metric_sources_add(struct metric_sources *sources, const char *name, struct profile *profile,
                                            const struct profile *file);

/*
 * Gives one name to what the sources measure under several. `*wanted` is the metric that was asked for, or NULL. For an
 * event, that takes in its forms with modifiers. For NULL or a clock, CPU time becomes METRIC_CPU, and so does a clock
 * in
 * `*wanted`: a source gives one of perf's clocks, or else its count of samples if their rate is known.
 */
MUST_CHECK struct error *reconcile_names(struct metric_sources *sources, const char **wanted, struct warnings *notes);

/* For sources in one profile: refuses two units under one name, unless `wanted` is another. */
MUST_CHECK struct error *reconcile_check_units(const struct metric_sources *sources, const char *wanted);

/* The first of the sources' defaults that all of them have, or else METRIC_CPU if they have that, or else NULL. */
const char *reconcile_common_metric(const struct metric_sources *sources);

/* Names each source that has samples but not `metric`, with what it has, unless no source has that metric. */
void reconcile_note_absent(const struct metric_sources *sources, const char *metric, struct warnings *notes);
