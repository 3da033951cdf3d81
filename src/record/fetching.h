/* Naming a profile's binaries from debug files that have to be downloaded. */
#pragma once

#include "object/debug_file.h"
#include "profile/profile.h"

/*
 * Completes each binary that lacks names or lines, the costliest first, so that a time limit takes what matters least.
 * Does nothing unless `search` has a downloader. `changed_ret` says whether any debug file was found.
 */
MUST_CHECK struct error *fetching_complete(struct profile *profile, const struct debug_search *search,
                                           bool *changed_ret);
