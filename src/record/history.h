/*
 * The recent part of a recording that may go on for ever, from which any period can be cut as a profile of its own. It
 * is fed by a journal's consumer, and its memory follows the length that it keeps. One thread at a time.
 */
#pragma once

#include "profile/profile.h"
#include "record/pace.h"

struct history;

MUST_CHECK struct error *history_create(struct pace pace, struct history **ret);
void history_destroy(struct history *history);
DEFINE_CLEANUP(struct history, history_destroy)

/* Adds what a consumer is given, and may forget what is more than `keep_ns` older than the settled time. */
MUST_CHECK struct error *history_add(struct history *history, const struct profile *news, uint64_t keep_ns);

/* Up to when everything is known, counting from the start of the recording. */
uint64_t history_settled_ns(const struct history *history);

/*
 * A profile as if only `range` had been recorded. Totals without a time come a batch at a time, so each end of the
 * range is first moved to the nearest end of a batch that is kept and settled; ranges that adjoin still do. The start
 * is also moved past any change in what is recorded. It has no lifetimes of threads.
 */
MUST_CHECK struct error *history_cut(const struct history *history, struct time_range *range, struct profile **ret);
