/* Which samples a selection keeps, whatever their metric. Private to this folder. */
#pragma once

#include "analysis/frames.h"

struct filter {
    const struct selection *selection;
    bool *stacks, *threads; /* for each row of the profile, whether it passes */
};

MUST_CHECK struct error *filter_init(struct filter *filter, const struct frame_table *frames);
void filter_deinit(struct filter *filter);

static inline bool filter_keeps(const struct filter *filter, const struct profile_sample *sample)
{
    const struct selection *selection = filter->selection;
    if (selection->by_time && (sample->time_ns < selection->from_ns || sample->time_ns >= selection->until_ns))
        return false;
    return filter->stacks[sample->stack] && filter->threads[sample->thread];
}
