/*
 * Sorting the starts and ends of all blocks would take as much memory again as the blocks do. So they are first summed
 * by slices of time, and only those in the slices that could have the peak are sorted.
 */
#include "profile/heap_peak.h"

#include "base/radix.h"

enum {
    BLOCKS_PER_SLICE = 16,
    MAX_SLICES = 1 << 16,
};

struct step {
    uint64_t time_ns;
    double bytes;
};

struct slice {
    double gained, lost;
    double level; /* at its start */
    bool may_have_peak;
};

struct search {
    const struct profile *profile;
    int64_t earliest_ns;
    unsigned slice_shift;
    VECTOR(struct slice) slices;
    VECTOR(struct step) steps;
};

static void search_deinit(struct search *search)
{
    vector_deinit(&search->slices);
    vector_deinit(&search->steps);
}

/* Its start and its end; false if it plays no part. */
static bool steps_of(const struct search *search, const struct profile_block *block, struct step steps[static 2])
{
    int64_t start_ns = MAX(block->time_ns, search->earliest_ns);
    steps[0] = (struct step){.time_ns = (uint64_t)start_ns, .bytes = block->bytes};
    steps[1] = (struct step){.time_ns = (uint64_t)block_end_ns(block), .bytes = -block->bytes};
    return block->id && block_end_ns(block) > start_ns;
}

static struct slice *slice_of(const struct search *search, struct step step)
{
    return &search->slices.items[(step.time_ns - (uint64_t)search->earliest_ns) >> search->slice_shift];
}

static struct error *make_slices(struct search *search)
{
    uint64_t span_ns = 0;
    struct step steps[2];
    VECTOR_EACH(block, &search->profile->blocks) {
        if (steps_of(search, block, steps))
            span_ns = MAX(span_ns, steps[1].time_ns - (uint64_t)search->earliest_ns);
    }
    size_t count = MIN(search->profile->blocks.count / BLOCKS_PER_SLICE + 2, (size_t)MAX_SLICES);
    while (span_ns >> search->slice_shift >= count)
        search->slice_shift++;
    while (search->slices.count < count)
        TRY_ALLOC(VECTOR_PUSH(&search->slices, (struct slice){0}));
    return NULL;
}

static void sum_slices(struct search *search)
{
    struct step steps[2];
    VECTOR_EACH(block, &search->profile->blocks) {
        if (!steps_of(search, block, steps))
            continue;
        slice_of(search, steps[0])->gained += block->bytes;
        slice_of(search, steps[1])->lost += block->bytes;
    }
    double level = 0, highest = 0;
    VECTOR_EACH(slice, &search->slices) {
        slice->level = level;
        level += slice->gained - slice->lost;
        highest = MAX(highest, level);
    }
    VECTOR_EACH(slice, &search->slices)
        slice->may_have_peak = slice->gained > 0 && slice->level + slice->gained >= highest;
}

static struct error *sort_steps(struct search *search)
{
    struct step steps[2];
    VECTOR_EACH(block, &search->profile->blocks) {
        if (!steps_of(search, block, steps))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
            TRY_ALLOC(!slice_of(search, steps[i])->may_have_peak || VECTOR_PUSH(&search->steps, steps[i]));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&search->steps));
    return NULL;
}

static int64_t find_peak(struct search *search)
{
    const struct step *steps = search->steps.items;
    int64_t peak_ns = search->earliest_ns;
    double peak_bytes = 0;
    for (size_t i = 0; i < search->steps.count; i++) {
        double bytes = slice_of(search, steps[i])->level += steps[i].bytes;
        if (bytes > peak_bytes && (i + 1 == search->steps.count || steps[i].time_ns != steps[i + 1].time_ns)) {
            peak_bytes = bytes;
            peak_ns = (int64_t)steps[i].time_ns;
        }
    }
    return peak_ns;
}

struct error *heap_mark_peak(struct profile *profile, int64_t earliest_ns)
{
    CLEANUP(search_deinit) struct search search = {.profile = profile, .earliest_ns = earliest_ns};
    TRY(make_slices(&search));
    sum_slices(&search);
    TRY(sort_steps(&search));
    int64_t peak_ns = find_peak(&search);
    VECTOR_EACH(block, &profile->blocks) {
        bool held = block->id && block->time_ns <= peak_ns && peak_ns < block_end_ns(block);
        block->flags = (uint8_t)((block->flags & ~BLOCK_AT_PEAK) | (held ? BLOCK_AT_PEAK : 0));
    }
    return NULL;
}
