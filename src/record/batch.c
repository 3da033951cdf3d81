#include "record/batch.h"

void batch_clear(struct batch *batch)
{
    VECTOR_EACH(binary, &batch->retired.binaries)
        binary_destroy(*binary);
    batch->samples.count = batch->frames.count = batch->retired.binaries.count = 0;
    batch->waits.count = batch->lives.count = 0;
    buffer_clear(&batch->names);
}

void batch_deinit(struct batch *batch)
{
    batch_clear(batch);
    vector_deinit(&batch->samples);
    vector_deinit(&batch->frames);
    vector_deinit(&batch->waits);
    vector_deinit(&batch->lives);
    buffer_deinit(&batch->names);
    vector_deinit(&batch->retired.binaries);
}
