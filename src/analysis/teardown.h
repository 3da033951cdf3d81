/*
 * When a process began to give its heap back on its way out. An interpreter, or the destructor of a static container,
 * frees then what had been leaking all along, so growth is judged before that. docs/memory.md states the rule.
 */
#pragma once

#include "analysis/growth.h"

/* Start with {.span = ...}: the time for which the process was seen, which ends with its exit. */
struct teardown_search {
    struct growth_span span;
    int64_t start_ns;  /* of the teardown: the moment of its first free */
    double left_bytes; /* never freed */
    VECTOR(struct teardown_step {
        uint64_t before_end_ns;
        double freed_bytes; /* negative for an allocation */
    }) steps;
};

void teardown_search_deinit(struct teardown_search *search);

/* Takes each block of the process. */
MUST_CHECK struct error *teardown_search_add(struct teardown_search *search, const struct profile_block *block);

/* Sets `start_ns` if there was a teardown. */
MUST_CHECK struct error *teardown_search_finish(struct teardown_search *search, bool *found_ret);
