/* Puts together the pieces in which a long wait reaches a file. */
#pragma once

#include "profile/profile.h"

/* A zeroed joiner has seen no wait. It serves one profile, whose samples are not dropped meanwhile. */
struct joiner {
    struct index index;   /* by pid and tid */
    VECTOR(size_t) lasts; /* for each thread that has had an unfinished wait, the sample of its last wait */
};

void joiner_deinit(struct joiner *joiner);

/* Like profile_add_wait(), but joins a SAMPLE_EXTENDS_WAIT to its wait, or drops it if it has none to extend. */
MUST_CHECK struct error *joiner_add(struct joiner *joiner, struct profile *profile, struct profile_sample sample,
                                    struct profile_wait wait);
