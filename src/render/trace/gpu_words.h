/* What the tables of GPU jobs and of frames, and the page, say alike. */
#pragma once

#include "analysis/trace/pacing.h"
#include "render/json.h"

/* Globs for the events that either table can be made from, then NULL. */
extern const char *const gpu_table_needs[];

/* Why the trace has no whole job, as a sentence. */
const char *gpu_no_jobs_words(const struct gpu_activity *activity, const struct trace *trace);

/* "process", and "pid"; or, where that is not known, a null "pid" and a "tid". */
void gpu_owner_write(struct json *json, struct gpu_owner owner);

/* An object of "p50_ns", "p90_ns", "p99_ns" and "longest_ns", or null if there were no values. */
void spread_write(struct json *json, const char *key, const struct spread *spread);

/* A stable identifier, such as "ran_long"; and words, such as "ran long". */
const char *pacing_cause_name(enum pacing_cause cause);
const char *pacing_cause_words(enum pacing_cause cause);
const char *pacing_part_name(enum pacing_part part);
const char *pacing_part_words(enum pacing_part part);

/* Appends why a frame was late, as a sentence without its capital and full stop. Names in it are untrusted. */
void late_frame_describe(struct buffer *buffer, const struct pacing *pacing, const struct late_frame *late);
