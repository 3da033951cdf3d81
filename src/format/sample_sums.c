#include "format/sample_sums.h"

#include "base/hash.h"

void sample_sums_deinit(struct sample_sums *sums)
{
    index_deinit(&sums->index);
}

static struct error *add_to_sum(struct sample_sums *sums, struct profile_sample sample)
{
    struct profile *profile = sums->profile;
    uint64_t hash = hash_pair((uint64_t)sample.stack << 32 | sample.thread, sample.metric);
    struct index_probe probe = index_probe(&sums->index, hash);
    for (uint32_t row; index_next(&sums->index, &probe, &row);) {
        struct profile_sample *sum = &profile->samples.items[row];
        if (sum->stack == sample.stack && sum->thread == sample.thread && sum->metric == sample.metric &&
            sum->flags == sample.flags) {
            sum->weight += sample.weight;
            sum->repeats += profile_sample_count(&sample);
            return NULL;
        }
    }
    sample.time_ns = 0;
    TRY_ALLOC(index_add(&sums->index, hash, profile->samples.count));
    return profile_add_sample(profile, sample);
}

/* In place: no sum lies after the first of its samples. */
static struct error *begin_summing(struct sample_sums *sums)
{
    struct profile *profile = sums->profile;
    size_t count = profile->samples.count;
    sums->summing = true;
    profile->samples.count = 0;
    for (size_t row = 0; row < count; row++)
        TRY(add_to_sum(sums, profile->samples.items[row]));
    return NULL;
}

struct error *sample_sums_add(struct sample_sums *sums, struct profile_sample sample)
{
    if (!sums->summing && sums->profile->samples.count == SAMPLE_SUMS_MAX_SINGLE)
        TRY(begin_summing(sums));
    return sums->summing ? add_to_sum(sums, sample) : profile_add_sample(sums->profile, sample);
}
