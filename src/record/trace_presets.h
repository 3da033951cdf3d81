/* The tracepoints that answer the usual questions, under all the names that kernels have had for them. */
#pragma once

#include "base/text.h"

#define TRACE_PRESET_NAMES "gpu, sched, net and workqueue"

/* The lists have patterns, and end in NULL. */
struct trace_preset {
    const char *name;
    const char *const *subjects;
    const char *subject_words;  /* for when a kernel has none of them */
    const char *const *context; /* what helps to explain them; may be NULL */
};

/* NULL if there is none of this name. */
const struct trace_preset *trace_preset_find(struct text name);
