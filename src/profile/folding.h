/*
 * A profile without an interpreter's own frames between two interpreted ones. Those outside the outermost and inside
 * the innermost interpreted frame stay, as do the frames of other binaries. web/page/shape.js folds in the same way.
 */
#pragma once

#include "profile/profile.h"

enum fold_role {
    FOLD_KEPT,
    FOLD_INTERPRETER,
    FOLD_INTERPRETED,
};

enum fold_role fold_role_of(const struct profile *profile, const struct profile_location *location);

/*
 * It owns its stacks, samples, waits and blocks, and borrows all else. Every row keeps its number: folded stacks are
 * added after the others, which may then be unused. A zeroed one may be given to folded_profile_deinit().
 */
struct folded_profile {
    struct profile profile;
};

/* `*ret` is the folded profile, or `whole` itself if nothing in it folds. */
MUST_CHECK struct error *folded_profile_init(struct folded_profile *folded, const struct profile *whole,
                                             const struct profile **ret);
void folded_profile_deinit(struct folded_profile *folded);
