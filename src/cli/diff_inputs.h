/* The files of a comparison, read and viewed under one metric. */
#pragma once

#include "analysis/diff.h"
#include "cli/reading.h"

#define DIFF_FILES_ADVICE "name two files, BASE and NEW; or several runs a side, as in: A1 A2 --versus B1 B2"

/* A zeroed set may be given to diff_inputs_deinit(). */
struct diff_inputs {
    VECTOR(struct diff_input) runs;
    VECTOR(struct profile *) profiles;
    VECTOR(struct view *) views;
};

/* The first `base_count` paths are the base's. Files that measure different things are refused unless `any_metric`. */
MUST_CHECK struct error *diff_inputs_load(struct diff_inputs *inputs, struct reading_settings *settings,
                                          const struct string_list *paths, size_t base_count, bool any_metric);

/* The same from a single path, of a folded file that has both sides' counts. */
MUST_CHECK struct error *diff_inputs_load_columns(struct diff_inputs *inputs, struct reading_settings *settings,
                                                  const struct string_list *paths);
void diff_inputs_deinit(struct diff_inputs *inputs);

/* Takes the argument of --per: a number for each side, or for each file. */
MUST_CHECK struct error *diff_inputs_set_work(struct diff_inputs *inputs, const char *list);

/* Refuses folded files of which one counts samples and another plainly does not. */
MUST_CHECK struct error *diff_check_scales(const struct diff *diff);

/* A number above zero in plain or exponent notation, which ends at `*end_ret`. False if there is none. */
bool parse_positive(const char *string, double *ret, const char **end_ret);
