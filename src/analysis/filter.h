/* Which samples a selection keeps, whatever their metric. Private to this folder. */
#pragma once

#include "analysis/frames.h"

struct filter {
    const struct view *view;
    bool *stacks, *threads; /* for each row of the profile, whether it passes */
};

MUST_CHECK struct error *filter_init(struct filter *filter, const struct frame_table *frames);

/* Fills in `threads` alone. */
MUST_CHECK struct error *filter_init_threads(struct filter *filter, const struct profile *profile,
                                             const struct selection *selection);
void filter_deinit(struct filter *filter);

bool filter_keeps(const struct filter *filter, const struct profile_sample *sample);
