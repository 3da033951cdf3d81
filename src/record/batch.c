#include "record/batch.h"

struct error *batch_add_sample(struct batch *batch, struct batch_sample sample, const struct batch_frame *frames)
{
    TRY_ALLOC(VECTOR_RESERVE(&batch->frames, sample.frame_count + 1)); /* never a NULL array */
    TRY_ALLOC(VECTOR_PUSH(&batch->samples, sample));
    if (sample.frame_count)
        memcpy(&batch->frames.items[batch->frames.count], frames, sample.frame_count * sizeof(*frames));
    batch->frames.count += sample.frame_count;
    return NULL;
}

size_t batch_bytes(const struct batch *batch)
{
    return batch->samples.count * sizeof(struct batch_sample) + batch->frames.count * sizeof(struct batch_frame) +
           batch->waits.count * sizeof(struct batch_wait) + batch->tallies.count * sizeof(struct batch_tally) +
           batch->blocks.count * sizeof(struct profile_block) + batch->fates.count * sizeof(struct profile_fate) +
           batch->branches.list.count * sizeof(struct batch_branch) +
           batch->accesses.count * sizeof(struct profile_access) + batch->names.length;
}

void batch_clear(struct batch *batch)
{
    VECTOR_EACH(binary, &batch->retired.binaries)
        binary_destroy(*binary);
    batch->samples.count = batch->frames.count = batch->retired.binaries.count = 0;
    batch->waits.count = batch->lives.count = batch->tallies.count = 0;
    batch->blocks.count = batch->fates.count = batch->footprints.count = batch->site_count = 0;
    batch->hit_times.count = batch->settled.count = batch->branches.list.count = batch->accesses.count = 0;
    buffer_clear(&batch->names);
}

void batch_deinit(struct batch *batch)
{
    batch_clear(batch);
    vector_deinit(&batch->samples);
    vector_deinit(&batch->frames);
    vector_deinit(&batch->branches.list);
    vector_deinit(&batch->accesses);
    vector_deinit(&batch->waits);
    vector_deinit(&batch->lives);
    vector_deinit(&batch->tallies);
    vector_deinit(&batch->blocks);
    vector_deinit(&batch->fates);
    vector_deinit(&batch->footprints);
    vector_deinit(&batch->settled);
    vector_deinit(&batch->hit_times);
    buffer_deinit(&batch->names);
    vector_deinit(&batch->retired.binaries);
}
