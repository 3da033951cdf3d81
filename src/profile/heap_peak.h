/* Finds when the heap was at its highest. Private to this folder. */
#pragma once

#include "profile/profile.h"

/*
 * Gives BLOCK_AT_PEAK to the blocks that were held at the first highest moment from `earliest_ns` on, and to no others.
 * Shared rows play no part: the recorder gives a row of its own to each block that is held at the peak.
 */
MUST_CHECK struct error *heap_mark_peak(struct profile *profile, int64_t earliest_ns);
