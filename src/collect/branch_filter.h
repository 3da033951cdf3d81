/* Which branches the CPU is to record, in the words of perf's --branch-filter. */
#pragma once

#include "base/error.h"

/* Gives the branch_sample_type for a list such as "any_call,u". */
MUST_CHECK struct error *branch_filter_parse(const char *words, uint64_t *ret);
